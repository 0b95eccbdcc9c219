// gcfg reads a csi-vsphere.conf on standard input with the CSI's own INI library, and prints it as JSON.
package main

import (
	"encoding/json"
	"log"
	"os"

	"gopkg.in/gcfg.v1"
)

// gcfg matches `cluster-id` to Cluster_ID, and refuses a key that has no field.
type section struct {
	Cluster_ID, User, Password, Port, Datacenters, Thumbprint, CA_File string
	Insecure_Flag                                                      bool
}

func main() {
	var config struct {
		Global        section
		VirtualCenter map[string]*section
		Labels        struct{ Topology_Categories string }
	}
	if err := gcfg.ReadInto(&config, os.Stdin); err != nil {
		log.Fatal(err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(config); err != nil {
		log.Fatal(err)
	}
}

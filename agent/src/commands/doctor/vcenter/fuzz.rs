//! Sample replies for fuzzing, and a way through the parsers and all that reads their results.

use super::addresses::AddressRule;
use super::diagnose;
use super::inventory::Inventory;
use crate::clients::vcenter::reply::{self, Fault};

/// In vCenter's own spelling, which differs from the simulator's in prefixes and attribute order.
const SERVICE: &str = r#"<RetrieveServiceContentResponse xmlns="urn:vim25"><returnval>
    <rootFolder type="Folder">group-d1</rootFolder><propertyCollector type="PropertyCollector">pc</propertyCollector>
    <about><apiType>VirtualCenter</apiType><apiVersion>8.0.3.0</apiVersion></about>
    <sessionManager type="SessionManager">sm</sessionManager><searchIndex type="SearchIndex">si</searchIndex>
    </returnval></RetrieveServiceContentResponse>"#;
const FOUND: &str = r#"<FindAllByUuidResponse xmlns="urn:vim25">
    <returnval type="VirtualMachine">vm-7</returnval></FindAllByUuidResponse>"#;
const REFUSED: &str = r#"<soapenv:Fault><faultcode>ServerFaultCode</faultcode><faultstring>No.</faultstring>
    <detail><InvalidLoginFault xmlns="urn:vim25" xsi:type="InvalidLogin"/></detail></soapenv:Fault>"#;
const TREE: &str = r#"<RetrievePropertiesExResponse xmlns="urn:vim25"><returnval><token>1</token>
    <objects><obj type="Folder">group-d1</obj><propSet><name>name</name><val>Datacenters</val></propSet></objects>
    <objects><obj type="Datacenter">datacenter-3</obj><propSet><name>name</name><val>R&amp;D</val></propSet>
    <propSet><name>parent</name><val xsi:type="ManagedObjectReference" type="Folder">group-d1</val></propSet></objects>
    </returnval></RetrievePropertiesExResponse>"#;
const VM: &str = r#"<RetrievePropertiesExResponse xmlns="urn:vim25"><returnval><objects>
    <obj type="VirtualMachine">vm-7</obj>
    <propSet><name>config.version</name><val xsi:type="xsd:string">vmx-19</val></propSet>
    <propSet><name>config.extraConfig</name><val xsi:type="ArrayOfOptionValue">
    <OptionValue><key>disk.enableUUID</key><value xsi:type="xsd:string">1</value></OptionValue>
    <OptionValue><key>guestinfo.metadata.encoding</key><value>base64</value></OptionValue>
    <OptionValue><key>guestinfo.metadata</key>
    <value>bmV0d29yazoge2V0aGVybmV0czoge2E6IHthZGRyZXNzZXM6IFsxOTIuMC4yLjkvMjRdfX19</value></OptionValue></val></propSet>
    <propSet><name>guest.net</name><val xsi:type="ArrayOfGuestNicInfo"><GuestNicInfo>
    <ipAddress>192.0.2.8</ipAddress><ipAddress>192.0.2.9</ipAddress><deviceConfigId>4000</deviceConfigId>
    <ipConfig><ipAddress><ipAddress>192.0.2.8</ipAddress></ipAddress></ipConfig></GuestNicInfo></val></propSet>
    </objects></returnval></RetrievePropertiesExResponse>"#;
const DENIED: &str = r#"<RetrievePropertiesExResponse xmlns="urn:vim25"><returnval><objects>
    <obj type="HostSystem">host-9</obj><missingSet><path>parent</path><fault><fault xsi:type="NoPermission"/></fault>
    </missingSet></objects></returnval></RetrievePropertiesExResponse>"#;
const TAG_IDS: &str = r#"{"value": ["urn:vmomi:InventoryServiceTag:1:GLOBAL"]}"#;

fn enveloped(response: &str) -> Vec<u8> {
    let namespaces = r#"xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/"
        xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance""#;
    format!("<soapenv:Envelope {namespaces}><soapenv:Body>{response}</soapenv:Body></soapenv:Envelope>")
        .into()
}

pub fn samples() -> Vec<Vec<u8>> {
    [SERVICE, FOUND, REFUSED, TREE, VM, DENIED].map(enveloped).into_iter().chain([TAG_IDS.into()]).collect()
}

/// Everything that can be made of `body`, as any kind of reply.
pub fn read_every_way(body: &[u8]) -> Vec<String> {
    let mut said = Vec::new();
    said.extend(reply::rest::<Vec<String>>(body).unwrap_or_default());
    let read = reply::soap(body, |response| {
        said.extend(reply::service(response).map(|service| service.api_version));
        said.extend(reply::references(response).into_iter().flatten().map(|found| found.id));
        let mut inventory = Inventory::default();
        inventory.add(reply::page(response, reply::entity)?.objects);
        said.extend(inventory.find_datacenters("/R&D").iter().map(|found| inventory.path(found)));
        for vm in reply::page(response, reply::vm)?.objects {
            let rule = AddressRule {
                families: vec![crate::rke2::Family::Ipv4],
                subnets: Vec::new(),
                excluded: Vec::new(),
            };
            said.extend(
                [rule.judge(&vm, &[]), diagnose::disk_uuid(&vm), diagnose::hardware(&vm)]
                    .into_iter()
                    .flatten(),
            );
        }
        Ok(())
    });
    // vCenter's own refusals, of a call or of one property, are replies too.
    let is_refusal =
        |error: &anyhow::Error| error.is::<Fault>() || error.to_string().ends_with("NoPermission");
    said.extend(read.err().filter(is_refusal).map(|refusal| refusal.to_string()));
    said
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;
    use crate::clients::vcenter::reply::Ref;
    use crate::clients::vcenter::{client, xml};

    /// `network: {ethernets: {a: {addresses: [192.0.2.9/24]}}}`
    const METADATA: &str = "bmV0d29yazoge2V0aGVybmV0czoge2E6IHthZGRyZXNzZXM6IFsxOTIuMC4yLjkvMjRdfX19";

    #[test]
    fn the_samples_are_understood() {
        assert_eq!(read_every_way(&enveloped(SERVICE))[0], "8.0.3.0");
        assert_eq!(read_every_way(&enveloped(FOUND)), ["vm-7"]);
        assert_eq!(read_every_way(&enveloped(TREE)), ["R&D"]);
        assert_eq!(
            read_every_way(&enveloped(VM)),
            ["the CPI picks 192.0.2.9", "disk.EnableUUID is set", "vmx-19"]
        );
        assert_eq!(read_every_way(TAG_IDS.as_bytes()).len(), 1);
        assert!(client::is_refusal(&reply::soap(&enveloped(REFUSED), |_| Ok(())).unwrap_err()));
        let denied =
            reply::soap(&enveloped(DENIED), |response| reply::page(response, reply::entity)).err().unwrap();
        assert_eq!(denied.to_string(), "parent of host-9 cannot be read: NoPermission");
    }

    /// The test runs itself again, in a process that is killed if it takes too much memory or CPU time.
    #[test]
    fn hostile_replies_stay_within_512_mib_and_two_minutes() {
        const IS_CAPPED: &str = "FUZZ_IS_CAPPED";
        if std::env::var_os(IS_CAPPED).is_some() {
            return replies_that_multiply_are_refused();
        }
        let run = Command::new("prlimit")
            .args(["--data=536870912", "--cpu=120"])
            .arg(std::env::current_exe().unwrap())
            .args(["--test-threads=1", "doctor::vcenter::fuzz::tests::hostile_replies"])
            .env(IS_CAPPED, "1")
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&run.stdout);
        assert!(
            said.contains("ok. 1 passed"),
            "{}: {said}{}",
            run.status,
            String::from_utf8_lossy(&run.stderr)
        );
    }

    fn replies_that_multiply_are_refused() {
        let deep = format!("{}{}", "<a>".repeat(600_000), "</a>".repeat(600_000));
        let entities = r#"<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><a>&c;</a>"#;
        let long_name = TREE.replace("R&amp;D", &"a".repeat(8 << 20));
        for body in [enveloped(&deep), entities.into(), enveloped(&long_name)] {
            let error = reply::soap(&body, |response| reply::page(response, reply::entity)).err().unwrap();
            assert!(!error.is::<Fault>());
        }

        let mut zeros = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        zeros.write_all(&vec![0; 1 << 20]).unwrap();
        let gigabyte = BASE64_STANDARD.encode(zeros.finish().unwrap().repeat(1024));
        let aliases = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
        let aliases = aliases.fold("a0: &a0 [x]\n".to_owned(), |text, line| text + &line);
        for metadata in [format!("{{network.encoding: gz+b64, network: {gigabyte}}}"), aliases] {
            let said = read_every_way(&enveloped(&VM.replace(METADATA, &BASE64_STANDARD.encode(metadata))));
            assert_eq!(said, ["disk.EnableUUID is set", "vmx-19"]);
        }
    }

    #[test]
    fn a_loop_of_parents_ends() {
        let looped =
            TREE.replace(r#"type="Folder">group-d1</val>"#, r#"type="Datacenter">datacenter-3</val>"#);
        assert!(read_every_way(&enveloped(&looped)).is_empty());
    }

    #[test]
    fn text_in_a_request_stays_text() {
        let awkward = "</password><a b=\"c\">&amp;]]>\r\n\t é";
        let this = Ref { kind: awkward.into(), id: awkward.into() };
        let request =
            xml::envelope("urn:vim25", None, "Login", &this, vec![xml::Xml::text("password", awkward)]);
        let document = roxmltree::Document::parse(&request).unwrap();
        let element =
            |name| document.descendants().find(|node| node.has_tag_name(("urn:vim25", name))).unwrap();
        assert_eq!(element("password").text(), Some(awkward));
        assert_eq!(element("_this").attribute("type"), Some(awkward));
    }
}

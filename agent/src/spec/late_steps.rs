//! What cloud-init's final stage will do that RKE2's first start must not precede.
//!
//! Commands are judged by their words. A wrong guess costs the wait for that stage, so the words are taken widely.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::user_data::content;
use crate::util::choice::choice;
use crate::util::joined;
use crate::util::yaml::{self, YamlNode};

/// Bounds the scripts and units that are followed.
const MAX_FOLLOWED: usize = 64;

choice! {
    Effect {
        Mount = "mount a disk",
        Rename = "rename the host",
        Address = "change the network",
        Spec = "write a part of the spec",
        Reboot = "reboot",
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LateSteps {
    effects: Vec<Effect>,
    /// A command runs `rke2-init apply`, and so says itself when the host is ready.
    pub runs_apply: bool,
}

impl LateSteps {
    /// Spares the usual boot the parsing of a cloud-config.
    pub fn may_be_in(config: &str) -> bool {
        ["runcmd", "power_state", "package_reboot_if_required", "defer"]
            .iter()
            .any(|key| config.contains(key))
    }

    /// `scripts` are run beside the cloud-configs' commands. `read` gives a file that the machine already has.
    pub fn find(
        configs: &[YamlNode],
        mut scripts: Vec<String>,
        read: impl Fn(&Path) -> Option<String>,
    ) -> Self {
        let mut steps = Self::default();
        let is_on = |node: &YamlNode, key| node.get(key).and_then(YamlNode::text).and_then(yaml::boolean);
        let lists = |key| configs.iter().filter_map(move |config| config.get(key)).flat_map(YamlNode::items);
        let path_of = |entry: &YamlNode| Some(Path::new("/").join(entry.get("path")?.text()?));
        for config in configs {
            let changes_power =
                config.get("power_state").is_some_and(|it| is_on(it, "condition") != Some(false));
            if changes_power || is_on(config, "package_reboot_if_required") == Some(true) {
                steps.effects.push(Effect::Reboot);
            }
        }
        let deferred = lists("write_files").filter(|entry| is_on(entry, "defer") == Some(true));
        scripts.extend(deferred.filter_map(path_of).map(|path| format!("tee {}", path.display())));
        scripts.extend(
            lists("runcmd").map(|command| joined(command.items().iter().filter_map(YamlNode::text), " ")),
        );

        let read =
            |path: &Path| match lists("write_files").rfind(|entry| path_of(entry).as_deref() == Some(path)) {
                Some(entry) => String::from_utf8(content(entry).ok()?).ok(),
                None => read(path),
            };
        let mut followed = BTreeSet::new();
        while let Some(script) = scripts.pop() {
            let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
            for command in lines.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])) {
                let is_gap = |c: char| c.is_whitespace() || "'\"=<>".contains(c);
                let words: Vec<_> = command.split(is_gap).filter(|word| !word.is_empty()).collect();
                steps.add(&words);
                for path in leads_to(&words) {
                    if followed.len() < MAX_FOLLOWED && !followed.contains(&path) {
                        let text = read(&path).filter(|text| is_script(&path, text));
                        followed.extend(text.is_some().then_some(path));
                        scripts.extend(text);
                    }
                }
            }
        }
        steps
    }

    fn add(&mut self, words: &[&str]) {
        for (index, word) in words.iter().enumerate() {
            let rest = &words[index + 1..];
            let has = |wanted: &[&str]| rest.iter().any(|word| wanted.contains(word));
            let effect = match word.rsplit('/').next().unwrap_or_default() {
                "rke2-init" if has(&["apply"]) => {
                    self.runs_apply = true;
                    continue;
                }
                "mount" | "systemd-mount" | "fstab" | "zpool" => Effect::Mount,
                name if name.starts_with("mkfs") || name.ends_with("mount") && name.contains('.') => {
                    Effect::Mount
                }
                "hostnamectl" if has(&["set-hostname", "hostname"]) => Effect::Rename,
                "hostname" if *word == "/etc/hostname" || rest.iter().any(|word| !word.starts_with('-')) => {
                    Effect::Rename
                }
                "ip" if has(&["add", "del", "delete", "change", "replace", "flush", "set"]) => {
                    Effect::Address
                }
                "nmcli" | "netplan" | "networkctl" | "ifup" | "ifdown" | "dhclient" | "wicked" => {
                    Effect::Address
                }
                "restart" if rest.iter().any(|unit| unit.to_lowercase().contains("network")) => {
                    Effect::Address
                }
                "reboot" | "shutdown" | "poweroff" | "kexec" | "telinit" => Effect::Reboot,
                _ if *word == super::CONFIG_FILE || word.starts_with(super::DROP_IN_FOLDER) => Effect::Spec,
                _ => continue,
            };
            if !self.effects.contains(&effect) {
                self.effects.push(effect);
            }
        }
    }

    pub fn reboots(&self) -> bool {
        self.effects.contains(&Effect::Reboot)
    }

    /// Completes "will ...". `None` if there is nothing to wait for.
    pub fn summary(&self) -> Option<String> {
        (!self.effects.is_empty()).then(|| joined(crate::util::distinct(&self.effects), " and "))
    }
}

/// The files whose commands this one may run: scripts by their paths, and the site's own units.
fn leads_to(words: &[&str]) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        words.iter().map(|word| word.trim_start_matches(['-', '+', '!'])).map(PathBuf::from).collect();
    paths.retain(|path| path.is_absolute());
    if words.iter().any(|word| word.ends_with("systemctl")) {
        let unit =
            |word: &&str| format!("/etc/systemd/system/{}.service", word.trim_end_matches(".service")).into();
        paths.extend(words.iter().map(unit));
    }
    paths
}

fn is_script(path: &Path, text: &str) -> bool {
    text.starts_with("#!")
        || path.extension().is_some_and(|extension| extension == "sh" || extension == "service")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(config: &str) -> LateSteps {
        let on_disk = |path: &Path| match path.to_str()? {
            "/etc/systemd/system/data.service" => Some("[Service]\nExecStart=-/opt/disk\n".to_owned()),
            "/opt/disk" => Some("#!/bin/sh\n/opt/disk\n/bin/mount -a\n".to_owned()),
            _ => None,
        };
        LateSteps::find(&yaml::parse(config).ok().unwrap().documents, Vec::new(), on_disk)
    }

    #[test]
    fn commands_are_followed_through_scripts_and_units() {
        for (config, expected) in [
            ("runcmd: [mkfs.xfs /dev/sdb && mount /dev/sdb /var/lib/rancher]", "mount a disk"),
            ("runcmd: [[systemctl, enable, --now, var-lib-rancher.mount]]", "mount a disk"),
            ("runcmd: [systemctl start data]", "mount a disk"),
            (
                "{runcmd: [sh /a.sh], write_files: [{path: /a.sh, encoding: b64, content: cmVib290}]}",
                "reboot",
            ),
            (
                "runcmd: [[sh, -c, 'hostnamectl set-hostname a; netplan apply']]",
                "rename the host and change the network",
            ),
            ("runcmd: [echo a >/etc/hostname]", "rename the host"),
            ("power_state: {mode: reboot}", "reboot"),
            ("package_reboot_if_required: yes", "reboot"),
            ("write_files: [{path: /etc/rke2-init/conf.d/a.yaml, defer: true}]", "write a part of the spec"),
        ] {
            assert_eq!(steps(config).summary().as_deref(), Some(expected), "{config}");
        }
    }

    #[test]
    fn the_usual_commands_need_no_wait() {
        for config in [
            "{hostname: a, mounts: [[sdb, /var/lib/rancher]], bootcmd: [mount -a], packages: [jq]}",
            "runcmd: ['echo $(hostname -f) $(hostname) >/run/name', ip address show, '# reboot', umount /mnt]",
            "runcmd: [systemctl enable --now iscsid]",
            "power_state: {mode: reboot, condition: false}",
        ] {
            assert_eq!(steps(config), LateSteps::default(), "{config}");
        }
        assert!(steps("runcmd: [/usr/bin/rke2-init apply --wait]").runs_apply);
    }
}

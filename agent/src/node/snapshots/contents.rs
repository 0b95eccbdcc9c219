//! What a snapshot's bytes say, in one pass and in little memory: whether it is whole, and whose token it needs.

use std::io::{self, Write};

use regex::bytes::Regex;
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN};

use crate::rke2::Token;

/// etcd's database is whole pages, and its SHA-256 follows it.
const PAGE_MULTIPLE: u64 = 512;
/// RKE2 stores its CAs under this key, which ends with the start of the token's digest. In etcd's protobuf, the
/// revision that created the key comes next, as a varint.
const BOOTSTRAP_KEY: &str = r"(?-u)/bootstrap/([0-9a-f]{12})\x10([\x80-\xff]{0,7}[\x00-\x7f])";
/// Holds the checksum, and also a key that two writes have split.
const TAIL: usize = SHA256_OUTPUT_LEN;

/// Write a snapshot to it.
pub struct SnapshotScan {
    size: u64,
    /// Of all but the tail.
    digest: Context,
    tail: Vec<u8>,
    key: Regex,
    /// The revision and hash of the newest such key. Those from before a rotation stay in the file for long.
    newest_token: Option<(u64, String)>,
}

pub fn is_token_hash_of(hash: &str, token: &Token) -> bool {
    token.digest().get(..12) == Some(hash)
}

impl SnapshotScan {
    pub fn new() -> anyhow::Result<Self> {
        let key = Regex::new(BOOTSTRAP_KEY)?;
        Ok(Self { size: 0, digest: Context::new(&SHA256), tail: Vec::new(), key, newest_token: None })
    }

    /// Why etcd or RKE2 could not restore it.
    pub fn defect(&self) -> Option<&'static str> {
        if self.size % PAGE_MULTIPLE != TAIL as u64 {
            Some("it does not end with etcd's checksum, so it is cut short or is not a snapshot")
        } else if self.digest.clone().finish().as_ref() != self.tail {
            Some("it does not match its checksum, so it is damaged or cut short")
        } else {
            self.newest_token.is_none().then_some("it holds no RKE2 cluster")
        }
    }

    pub fn opens_with(&self, token: &Token) -> bool {
        self.newest_token.as_ref().is_some_and(|(_, hash)| is_token_hash_of(hash, token))
    }
}

impl Write for SnapshotScan {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.size += bytes.len() as u64;
        self.tail.extend_from_slice(bytes);
        for found in self.key.captures_iter(&self.tail) {
            let revision = found[2].iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
            let token = Some((revision, String::from_utf8_lossy(&found[1]).into_owned()));
            self.newest_token = self.newest_token.take().max(token);
        }
        let body = self.tail.len().saturating_sub(TAIL);
        self.digest.update(&self.tail[..body]);
        self.tail.drain(..body);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::secret::Secret;

    fn read(bytes: &[u8], piece: usize) -> SnapshotScan {
        let mut contents = SnapshotScan::new().unwrap();
        bytes.chunks(piece).for_each(|chunk| contents.write_all(chunk).unwrap());
        contents
    }

    #[test]
    fn the_result_does_not_depend_on_how_the_bytes_arrive_and_any_damage_shows() {
        let token = |text| Token::parse(&Secret::new(text)).unwrap();
        let mut bytes = vec![0; 500];
        for (name, revision) in [("wrong", &b"\x7f"[..]), ("right", b"\x80\x01"), ("wrong", b"\x02")] {
            bytes
                .extend([b"/bootstrap/", &token(name).digest().as_bytes()[..12], b"\x10", revision].concat());
        }
        bytes.resize(1024, 0);
        bytes.extend(ring::digest::digest(&SHA256, &bytes).as_ref());
        for piece in [1, 7, 31, 32, 33, 512, 5000] {
            let contents = read(&bytes, piece);
            assert_eq!(contents.defect(), None);
            assert!(contents.opens_with(&token("right")) && !contents.opens_with(&token("wrong")));
        }
        for at in (0..bytes.len()).step_by(8) {
            assert!(read(&bytes[..at], 100).defect().is_some(), "cut at {at}");
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert!(read(&damaged, 100).defect().is_some(), "damaged at {at}");
        }
    }
}

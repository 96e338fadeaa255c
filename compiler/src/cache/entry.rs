//! The bytes of a disk entry: a checksum, a line of JSON, and the code.
//!
//! The checksum covers the key too, so an entry under another's name is as bad as a damaged one.

use crate::{Artifact, Origin, artifact::Contents, digest::Digest};

pub(super) fn encode(key: Digest, artifact: &Artifact) -> Vec<u8> {
    let contents = artifact.contents();
    let mut body = serde_json::to_vec(contents).expect("an artifact is plain data");
    body.push(b'\n');
    body.extend_from_slice(&contents.bytes);
    [&checksum(key, &body).0[..], &body].concat()
}

pub(super) fn decode(key: Digest, entry: &[u8]) -> Option<Artifact> {
    let (stored, body) = entry.split_first_chunk()?;
    if checksum(key, body) != Digest(*stored) {
        return None;
    }
    let (line, code) = body.split_at(body.iter().position(|byte| *byte == b'\n')? + 1);
    let contents = Contents {
        bytes: code.to_vec(),
        ..serde_json::from_slice(line).ok()?
    };
    Some(Artifact::new(contents).found_in(Origin::DiskCache))
}

fn checksum(key: Digest, body: &[u8]) -> Digest {
    Digest::of([&key.0[..], body])
}

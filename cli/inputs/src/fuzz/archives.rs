//! Escripts, zip archives and tarballs.

use std::fs;
use std::io::{Cursor, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use tar::EntryType;
use zip::write::SimpleFileOptions;

use super::{damage, fuzz, with_otp};
use crate::archive::{read_zip, unpack_tarball};
use crate::draft::Draft;
use crate::limits::Allowance;
use crate::tree::{self, Tree};

/// Parts of names that try to get out.
const PARTS: [&str; 7] = ["a", "b", "..", ".", "", "app/ebin", "../outside"];

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in files {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(contents).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn name(rng: &mut fastrand::Rng) -> String {
    (0..rng.usize(1..4)).map(|_| *damage::pick(rng, &PARTS)).collect::<Vec<_>>().join("/")
}

fn assert_enclosed(tree: &Tree) {
    for path in tree.0.keys() {
        assert!(path.components().all(|part| matches!(part, Component::Normal(_))), "{path:?}");
    }
}

#[test]
fn escripts() {
    with_otp(|otp| {
        let module = crate::helpers::SOCKET.bytes.to_vec();
        let app = b"{application, app, [{vsn, \"1\"}]}.";
        let archive = zip(&[("app/ebin/app.app", app), ("m.beam", &module), ("app/priv/a", b"a")]);
        let (mut draft, file) = (Draft::new(otp)?, tempfile::NamedTempFile::new()?);
        fuzz(1000, |rng| {
            // Anything else would be source, which is for OTP to read.
            let (start, rest) = damage::pick(rng, &[&archive, &archive, &module]).split_at(4);
            let flags = damage::bytes(rng, b" -escript main m +P 4096");
            let flags: Vec<_> = flags.into_iter().filter(|&byte| byte != b'\n').collect();
            let header = [b"#!escript\n%%!", &flags[..], b"\n"].concat();
            fs::write(&file, [&header, start, &damage::bytes(rng, rest)].concat())?;
            (draft.tree, draft.applications) = Default::default();
            draft.allowance = Allowance::of_program();
            crate::escript::add(&mut draft, file.path())?;
            assert_enclosed(&draft.tree);
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn zip_names() {
    fuzz(300, |rng| {
        let archive = zip(&[(&name(rng), b"")]);
        assert_enclosed(&read_zip(&archive, "a.ez".as_ref(), &mut Allowance::of_program())?);
        Ok(())
    });
}

#[test]
fn a_zip_is_refused_by_the_sizes_that_it_states() {
    let mut archive = zip(&[("a", b"a"), ("b", b"b")]);
    for at in 0..archive.len() {
        if archive[at..].starts_with(b"PK\x01\x02") {
            archive[at + 24..][..4].copy_from_slice(&1_500_000_000u32.to_le_bytes());
        }
    }
    let error = read_zip(&archive, "a.ez".as_ref(), &mut Allowance::of_program()).err().unwrap();
    assert!(error.to_string().contains("over 2 GB"), "{error}");
}

/// The builder's own methods refuse such names.
fn header(kind: EntryType, name: &str, link: &str, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_link_name_literal(link).unwrap();
    header.set_entry_type(kind);
    header.set_mode(0o555);
    header.set_size(size);
    header.set_cksum();
    header
}

fn gzip(mut stream: impl Read) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    std::io::copy(&mut stream, &mut encoder).unwrap();
    encoder.finish().unwrap()
}

/// Unpacks beside a file that must stay as it is, and returns the files that would be embedded.
fn unpack(name: &str, tarball: &[u8]) -> Result<Tree> {
    const DEPTH: usize = 9;
    let place = tempfile::tempdir()?;
    // Deep enough that no chain of `..` in these tests leads out of `place`.
    let parent = place.path().join("d/".repeat(DEPTH));
    let [file, root, outside] = [name, "root", "outside"].map(|name| parent.join(name));
    fs::create_dir_all(&root)?;
    fs::write(&file, tarball)?;
    fs::write(&outside, "secret")?;
    let unpacked = unpack_tarball(&file, &root);
    let all = walkdir::WalkDir::new(&place).min_depth(1).into_iter();
    assert_eq!(all.filter_entry(|entry| entry.path() != root).count(), DEPTH + 2);
    assert_eq!(fs::read(outside)?, b"secret");
    unpacked?;
    let mut files = Tree::default();
    files.copy(&root, Path::new(""), &mut Allowance::of_program(), |_| true)?;
    for entry in files.0.values() {
        assert_ne!(entry.bytes, b"secret");
        let removable = entry.origin.metadata()?.permissions().mode() & 0o200 != 0;
        assert!(entry.mode != tree::DIRECTORY || removable);
    }
    Ok(files)
}

#[test]
fn tarballs() {
    use EntryType::*;
    let kinds = [Regular, Regular, Directory, Symlink, Symlink, Link, GNULongName, XHeader, Fifo];
    fuzz(300, |rng| {
        let mut builder = tar::Builder::new(Vec::new());
        for _ in 0..rng.usize(1..4) {
            let kind = *damage::pick(rng, &kinds);
            let [name, link, contents] =
                [(); 3].map(|()| name(rng).trim_start_matches('/').to_owned());
            let mut header = header(kind, &name, &link, contents.len() as u64);
            if rng.u8(..4) == 0 {
                // From the mode to the type.
                damage::overwrite(rng, &mut header.as_mut_bytes()[100..157]);
                header.set_cksum();
            }
            builder.append(&header, contents.as_bytes())?;
        }
        unpack("a.tar", &builder.into_inner()?).map(drop)
    });
}

#[test]
fn damage_to_a_gzipped_tarball_is_noticed() {
    let contents: Vec<u8> = (0..=255).collect();
    let mut builder = tar::Builder::new(Vec::new());
    builder.append(&header(EntryType::Regular, "a", "", 256), &contents[..]).unwrap();
    let tarball = gzip(&builder.into_inner().unwrap()[..]);
    fuzz(300, |rng| {
        let files = unpack("a.tar.gz", &damage::bytes(rng, &tarball))?;
        assert_eq!(files.0[Path::new("a")].bytes, contents);
        Ok(())
    });
}

#[test]
fn an_endless_name_in_a_tarball_is_refused() {
    let header = header(EntryType::GNULongName, "a", "", 1 << 40);
    let tarball = [header.as_bytes(), &vec![b'a'; 17 << 20][..]].concat();
    let error = unpack("a.tar", &tarball).err().unwrap();
    assert!(error.to_string().contains("a header is too long"), "{error}");
}

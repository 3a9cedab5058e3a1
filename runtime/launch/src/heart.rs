//! The port program of OTP's `heart`: runs a command when the node stops beating.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use crate::{process, words};

// The first byte of a packet.
const ACKNOWLEDGE: u8 = 1;
const SHUT_DOWN: u8 = 3;
const SET_COMMAND: u8 = 4;
const CLEAR_COMMAND: u8 = 5;
const GET_COMMAND: u8 = 6;
const COMMAND: u8 = 7;

/// Takes `-pid PID [-ht SECONDS]`.
pub fn run(arguments: &[OsString]) -> io::Result<()> {
    let number = |flag| words::value(arguments, flag)?.to_str()?.parse::<u32>().ok();
    let timeout = number("-ht").filter(|seconds| (11..=65535).contains(seconds)).unwrap_or(60);
    let default_command = std::env::var_os("HEART_COMMAND").unwrap_or_default();
    let mut command = default_command.clone();

    let (packets, received) = channel();
    std::thread::spawn(
        move || while read_packet().is_ok_and(|packet| packets.send(packet).is_ok()) {},
    );
    write_packet(&[ACKNOWLEDGE])?;
    let hung = loop {
        let packet = match received.recv_timeout(Duration::from_secs(timeout.into())) {
            Ok(packet) => packet,
            Err(cause) => break cause == RecvTimeoutError::Timeout,
        };
        let reply = match packet.split_first() {
            Some((&SHUT_DOWN, _)) => return Ok(()),
            Some((&SET_COMMAND, text)) => {
                command = OsString::from_vec(text.to_vec());
                vec![ACKNOWLEDGE]
            }
            Some((&CLEAR_COMMAND, _)) => {
                command = default_command.clone();
                vec![ACKNOWLEDGE]
            }
            Some((&GET_COMMAND, _)) => [&[COMMAND], command.as_bytes()].concat(),
            _ => continue,
        };
        // A node that cannot be written to has gone, which the reader finds out too.
        let _ = write_packet(&reply);
    };

    let report = |text: &str| drop(writeln!(io::stderr(), "heart: {text}"));
    report(if hung { "the node has stopped beating" } else { "the node has closed" });
    let spared = std::env::var_os("HEART_NO_KILL").is_some_and(|value| value == "TRUE");
    if let (Some(pid), false) = (number("-pid"), spared) {
        let abort = std::env::var_os("HEART_KILL_SIGNAL").is_some_and(|name| name == "SIGABRT");
        process::kill_parent(pid, if abort { libc::SIGABRT } else { libc::SIGKILL });
    }
    if command.is_empty() {
        report("HEART_COMMAND is not set, so it is not started again");
        return Ok(());
    }
    Command::new("/bin/sh").arg("-c").arg(command).stdin(Stdio::null()).status().map(drop)
}

fn read_packet() -> io::Result<Vec<u8>> {
    let mut length = [0; 2];
    io::stdin().read_exact(&mut length)?;
    let mut packet = vec![0; u16::from_be_bytes(length).into()];
    io::stdin().read_exact(&mut packet)?;
    Ok(packet)
}

fn write_packet(packet: &[u8]) -> io::Result<()> {
    let length = u16::try_from(packet.len()).map_err(io::Error::other)?;
    io::stdout().write_all(&[&length.to_be_bytes(), packet].concat())?;
    io::stdout().flush()
}

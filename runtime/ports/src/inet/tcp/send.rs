//! Writing to a connection: the queue, back pressure, `sendfile` and `shutdown`.

use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use beamc_packet::PacketType;
use beamc_sys::descriptor::Foreign;
use beamc_sys::errno::{Errno, Result};
use beamc_sys::net::Shutdown;
use beamc_term::{Atom, atom};

use super::Tcp;
use crate::driver::Io;
use crate::errno_atom;
use crate::inet::endpoint::{Sender, deadline_after};
use crate::queue::ByteQueue;
use crate::reader::Reader;

/// The sender whose data filled the queue. It is answered when the queue has room again.
pub struct Blocked {
    sender: Sender,
    pub deadline: Option<Instant>,
}

/// A file that is being sent.
pub struct Transfer {
    /// What was queued before it.
    earlier: ByteQueue,
    file: OwnedFd,
    offset: u64,
    remaining: u64,
    sent: u64,
}

/// The size of the length that is put before each packet.
pub fn header_size(kind: PacketType) -> usize {
    match kind {
        PacketType::Length1 => 1,
        PacketType::Length2 => 2,
        PacketType::Length4 => 4,
        _ => 0,
    }
}

impl Tcp {
    pub(super) fn send(&mut self, io: &mut Io, mut data: ByteQueue) {
        let sender = match Sender::of_command(io, &mut data) {
            Ok(sender) => sender,
            Err(error) => return io.fail(error),
        };
        if !self.endpoint.is_connected {
            return sender.reply(io, Err(self.send_error.take().unwrap_or(atom!("enotconn"))));
        } else if self.pending_shutdown.is_some() {
            return self.fail_sending(io, Errno::PIPE, Some(sender));
        }
        let options = &self.endpoint.options;
        data.prefix_length(header_size(options.framing.kind));
        self.endpoint.statistics.sent.count(data.len());
        let was_idle = self.output.is_empty() && self.transfer.is_none();
        self.output.append(data);
        if was_idle {
            self.write(io, Some(sender));
        } else if self.output.len() < options.watermarks.high {
            sender.reply(io, Ok(()));
        } else {
            let deadline = deadline_after(options.send_timeout).inspect(|&at| io.wake_at(at));
            if let Some(earlier) = self.blocked.replace(Blocked { sender, deadline }) {
                earlier.sender.reply(io, Ok(()));
            }
            io.set_busy(true);
        }
    }

    /// Writes the tunnel's packets, many at a time, until the kernel takes no more.
    pub(super) fn send_tunnelled(&mut self, io: &mut Io) {
        const BATCH: usize = 64 * 1024;
        let Some(tunnel) = io.core.tunnel.clone() else { return };
        let header = header_size(self.endpoint.options.framing.kind);
        while self.endpoint.is_connected && self.output.is_empty() {
            let mut batch = Vec::new();
            while batch.len() < BATCH
                && let Some(packet) = tunnel.next_packet()
            {
                batch.extend(&(packet.len() as u64).to_be_bytes()[8 - header..]);
                batch.extend(&packet);
                self.endpoint.statistics.sent.count(header + packet.len());
            }
            if batch.is_empty() {
                return;
            }
            io.core.output += batch.len() as u64;
            self.output.push(batch);
            self.write(io, None);
        }
    }

    /// Writes what the kernel will take, and then answers `sender`.
    pub(super) fn write(&mut self, io: &mut Io, sender: Option<Sender>) {
        if let Err(error) = self.write_queued(io) {
            // A broken pipe that we did not break ourselves means that the other side reset.
            let is_reset = error == Errno::PIPE && !self.is_shut_for_writing;
            return self.fail_sending(io, if is_reset { Errno::CONNRESET } else { error }, sender);
        }
        if let Some(sender) = sender {
            sender.reply(io, Ok(()));
        }
        if self.output.len() <= self.endpoint.options.watermarks.low {
            self.unblock(io, Ok(()));
        }
        if !self.output.is_empty() || self.transfer.is_some() {
            return self.endpoint.watch(io);
        }
        self.discard_output(io);
        if let Some(how) = self.pending_shutdown.take()
            && let Err(error) = self.shut_down_now(how)
        {
            self.fail_sending(io, error, None);
        }
    }

    fn write_queued(&mut self, io: &mut Io) -> Result<()> {
        let Some(socket) = self.endpoint.socket.as_ref().filter(|_| !self.is_ignored) else {
            return Ok(());
        };
        if let Some(transfer) = &mut self.transfer {
            transfer.earlier.drain(|parts| socket.send(parts))?;
            while transfer.earlier.is_empty() && transfer.remaining > 0 {
                match socket.send_file(
                    transfer.file.as_fd(),
                    &mut transfer.offset,
                    transfer.remaining,
                ) {
                    Ok(0) => transfer.remaining = 0,
                    Ok(count) => {
                        transfer.sent += count as u64;
                        transfer.remaining -= count as u64;
                    }
                    Err(Errno::AGAIN) => break,
                    Err(error) => return Err(error),
                }
            }
            if transfer.remaining > 0 {
                return Ok(());
            }
            let result = (atom!("ok"), transfer.sent as u32, (transfer.sent >> 32) as u32);
            io.tell(io.owner(), (atom!("sendfile"), io.id(), result));
            self.transfer = None;
        }
        self.output.drain(|parts| socket.send(parts))
    }

    pub(super) fn send_file(&mut self, io: &mut Io, mut request: Reader) -> Result<()> {
        if self.transfer.is_some() {
            return Err(Errno::INVAL);
        }
        let file =
            Foreign::new(i32::from_ne_bytes(request.array()?)).ok_or(Errno::BADF)?.duplicate()?;
        let (offset, remaining) = (request.u64()?, request.u64()?);
        let earlier = std::mem::take(&mut self.output);
        self.transfer = Some(Box::new(Transfer { earlier, file, offset, remaining, sent: 0 }));
        self.write(io, None);
        Ok(())
    }

    pub(super) fn shut_down(&mut self, how: u8) -> Result<()> {
        let ways = [Shutdown::Read, Shutdown::Write, Shutdown::Both];
        let how = *ways.get(usize::from(how)).ok_or(Errno::INVAL)?;
        if how != Shutdown::Read && !self.output.is_empty() {
            self.pending_shutdown = Some(how);
            return Ok(());
        }
        self.shut_down_now(how)
    }

    fn shut_down_now(&mut self, how: Shutdown) -> Result<()> {
        self.is_shut_for_writing |= how != Shutdown::Read;
        self.endpoint.socket.as_ref().ok_or(Errno::NOTCONN)?.shutdown(how)
    }

    /// Returns whether a sender was waiting.
    fn unblock(&mut self, io: &mut Io, result: std::result::Result<(), Atom>) -> bool {
        let Some(blocked) = self.blocked.take() else { return false };
        blocked.sender.reply(io, result);
        io.set_busy(false);
        true
    }

    pub(super) fn time_out_sender(&mut self, io: &mut Io, now: Instant) {
        if self.blocked.as_ref().and_then(|blocked| blocked.deadline).is_some_and(|at| at <= now) {
            self.unblock(io, Err(atom!("timeout")));
            if self.endpoint.options.send_timeout_close {
                self.fail_requests(io, atom!("closed"));
                self.disconnect(io);
            }
        }
    }

    pub(super) fn discard_output(&mut self, io: &mut Io) {
        self.output = ByteQueue::default();
        for subscriber in self.subscribers.drain(..) {
            io.tell(subscriber, (atom!("empty_out_q"), io.id()));
        }
    }

    /// Tells those who wait for output that it will not be written. Returns whether there were any.
    pub(super) fn abort_sending(&mut self, io: &mut Io, reason: Atom) -> bool {
        let was_blocked = self.unblock(io, Err(atom!("closed")));
        if was_blocked {
            self.discard_output(io);
        }
        self.abort_transfer(io, reason) || was_blocked
    }

    fn abort_transfer(&mut self, io: &mut Io, reason: Atom) -> bool {
        let is_closed = [atom!("econnreset"), atom!("enotconn"), atom!("epipe")].contains(&reason);
        let error = (atom!("error"), if is_closed { atom!("closed") } else { reason });
        self.transfer
            .take()
            .inspect(|_| io.tell(io.owner(), (atom!("sendfile"), io.id(), error)))
            .is_some()
    }

    fn fail_sending(&mut self, io: &mut Io, error: Errno, sender: Option<Sender>) {
        let reset = (error == Errno::CONNRESET && self.endpoint.options.show_reset)
            .then(|| errno_atom(error));
        let reason = reset.unwrap_or(atom!("closed"));
        let was_heard = self.abort_transfer(io, errno_atom(error)) | self.unblock(io, Err(reason));
        if self.is_active() {
            self.report_close(io, reset, atom!("normal"));
        } else {
            self.fail_requests(io, atom!("closed"));
            self.receive_error = Some(reason);
            self.send_error = (!was_heard && sender.is_none()).then_some(reason);
        }
        if let Some(sender) = sender {
            sender.reply(io, Err(reason));
        }
        self.disconnect(io);
    }
}

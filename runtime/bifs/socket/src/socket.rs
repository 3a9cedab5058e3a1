//! A socket, from its creation to its closing.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::os::fd::AsFd;
use std::sync::{Arc, Weak};

use beamc_sys::net;
use beamc_term::{Atom, Heap, OwnedTerm, Pid, Reference, Term, ToTerm, atom};
use beamc_vm::FromTerm;
use parking_lot::{Mutex, MutexGuard};

use crate::counters::{self, Counters};
use crate::registry;
use crate::reply::{CLOSED, Result};
use crate::waiting::{ExitWatch, Role, Waiter};

pub struct Socket {
    id: Reference,
    pub this: Weak<Socket>,
    pub kind: Kind,
    /// Held during system calls too, so that the poller's report cannot fall between a call that
    /// finds nothing to do and the waiter that it leaves.
    pub state: Mutex<State>,
}

#[derive(Clone, Copy)]
pub struct Kind {
    pub domain: i32,
    pub type_: i32,
    pub protocol: i32,
}

pub struct State {
    /// `None` once it is closed.
    os: Option<net::Socket>,
    pub origin: Origin,
    pub owner: Option<Pid>,
    owner_watch: Option<ExitWatch>,
    /// By [`Role`].
    pub queues: [VecDeque<Waiter>; 4],
    /// There from the first wait on.
    pub watch: Option<beamc_ports::Watch>,
    /// If so, the poller may have nothing more to report although a read would return.
    pub has_hung_up: bool,
    pub history: History,
    pub settings: Settings,
    pub meta: OwnedTerm,
    /// How many times in a row a read has filled the buffer.
    pub full_reads: u32,
    /// On OTP 27, what has come of a `recv` that asked for more.
    pub kept: Vec<u8>,
    pub counters: Counters,
}

#[derive(Clone, Copy)]
pub enum Origin {
    Opened,
    /// It is always a duplicate, but the program may have asked to use the descriptor itself.
    Descriptor {
        number: i32,
        is_duplicate: bool,
    },
}

/// What `socket:info/1` tells of the past.
#[derive(Clone, Copy, Default)]
pub struct History {
    pub bound: bool,
    pub listening: bool,
    pub connected: bool,
    pub selected_read: bool,
    pub selected_write: bool,
}

/// The options of the level `otp`, which an accepted socket inherits.
#[derive(Clone, Copy)]
pub struct Settings {
    pub debug: bool,
    pub informs_on_wrap: bool,
    pub is_registered: bool,
    pub selects_read: bool,
    pub receive_size: usize,
    /// How many full buffers one `recv` may gather.
    pub receive_count: u32,
    pub receive_control_size: usize,
    pub send_control_size: usize,
}

impl Settings {
    pub const DEFAULT: Settings = Settings {
        debug: false,
        informs_on_wrap: false,
        is_registered: true,
        selects_read: false,
        receive_size: 8192,
        receive_count: 0,
        receive_control_size: 1024,
        send_control_size: 1024,
    };
}

/// A socket that is locked and has not been closed.
pub struct Open<'a> {
    pub socket: &'a Socket,
    state: MutexGuard<'a, State>,
}

impl Kind {
    pub fn is_stream(self) -> bool {
        self.type_ == libc::SOCK_STREAM
    }
}

impl Socket {
    pub fn create(
        os: net::Socket,
        kind: Kind,
        origin: Origin,
        settings: Settings,
        is_connected: bool,
        owner: Pid,
    ) -> Result<Arc<Socket>> {
        let state = Mutex::new(State {
            os: Some(os),
            origin,
            owner: None,
            owner_watch: None,
            queues: Default::default(),
            watch: None,
            has_hung_up: false,
            history: History { connected: is_connected, ..History::default() },
            settings,
            meta: atom!("undefined").into(),
            full_reads: 0,
            kept: Vec::new(),
            counters: Counters::default(),
        });
        let id = Reference::unique();
        let socket = Arc::new_cyclic(|this| Socket { id, this: this.clone(), kind, state });
        counters::count_socket(kind, 1);
        if settings.is_registered {
            registry::tell(atom!("add"), &socket)?;
        }
        socket.open()?.set_owner(owner);
        Ok(socket)
    }

    #[inline]
    pub fn open(&self) -> Result<Open<'_>> {
        let state = self.state.lock();
        if state.is_open() { Ok(Open { socket: self, state }) } else { Err(CLOSED) }
    }

    pub fn shared(&self) -> Arc<Socket> {
        self.this.upgrade().expect("whoever has a socket keeps it alive")
    }

    /// Sends `{'$socket', Socket, Tag, Detail}`.
    pub fn tell(&self, to: Pid, tag: Atom, detail: impl for<'h> FnOnce(&'h Heap) -> Term<'h>) {
        beamc_vm::send_with(to, |heap| {
            heap.make((atom!("$socket"), (atom!("$socket"), self), tag, detail(heap)))
        });
    }
}

/// One that is not in the registry closes when nothing refers to it.
impl Drop for Socket {
    fn drop(&mut self) {
        self.state.get_mut().release(self.kind);
    }
}

impl State {
    pub fn is_open(&self) -> bool {
        self.os.is_some()
    }

    fn release(&mut self, kind: Kind) -> Option<net::Socket> {
        let os = self.os.take()?;
        if let Some(watch) = self.watch.take() {
            watch.disarm(os.as_fd());
        }
        (self.owner, self.owner_watch, self.meta) = (None, None, atom!("undefined").into());
        counters::count_socket(kind, -1);
        Some(os)
    }
}

impl Open<'_> {
    #[inline]
    pub fn os(&self) -> &net::Socket {
        self.os.as_ref().expect("it is open")
    }

    /// The socket closes when its owner exits, and so at once if that has happened.
    pub fn set_owner(mut self, owner: Pid) {
        let socket = self.socket.this.clone();
        self.owner = Some(owner);
        self.owner_watch = ExitWatch::new(owner, move || {
            if let Some(socket) = socket.upgrade()
                && let Ok(open) = socket.open()
                && open.owner == Some(owner)
            {
                open.close();
            }
        });
        if self.owner_watch.is_none() {
            self.close();
        }
    }

    pub fn close(mut self) {
        for role in Role::ALL {
            self.abort_all(role, atom!("closed"));
        }
        let Open { socket, mut state } = self;
        let (os, is_registered) = (state.release(socket.kind), state.settings.is_registered);
        // Closing waits if the socket has `linger`.
        drop(state);
        drop(os);
        if is_registered {
            // It fails only if the registry could not be started, and it has been.
            let _ = registry::tell(atom!("del"), socket);
        }
    }
}

impl Deref for Open<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Open<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl<'p> FromTerm<'p> for &'p Socket {
    #[inline]
    fn from_term(term: Term<'p>) -> Option<Self> {
        term.as_resource()
    }
}

impl<'h> ToTerm<'h> for &Socket {
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        heap.resource_as(self.id, self.shared())
    }
}

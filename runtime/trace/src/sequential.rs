//! Sequential traces: a token that follows messages from process to process.

use std::collections::VecDeque;
use std::sync::Mutex;

use beamc_term::{Atom, Heap, OwnedTerm, Term, atom};
use beamc_vm::process::table;
use beamc_vm::tracing::{self, Event, Mark};
use beamc_vm::{Bif, FromTerm, OrBadarg, Peer, Process, names};

use crate::tracer::timestamp;
use crate::{Flags, Tracer};

/// The flags of a token, by their bits.
const FLAGS: [Atom; 6] = [
    atom!("send"),
    atom!("receive"),
    atom!("print"),
    atom!("timestamp"),
    atom!("strict_monotonic_timestamp"),
    atom!("monotonic_timestamp"),
];
/// From this bit on, they are [`Flags::ANY_TIME`].
const TIME_SHIFT: u32 = 3;

static SYSTEM_TRACER: Mutex<Option<Tracer>> = Mutex::new(None);

#[derive(Clone)]
struct Token {
    flags: u32,
    label: OwnedTerm,
    serial: i64,
    sender: OwnedTerm,
    previous: i64,
}

/// What taking a message does to the token.
#[derive(Clone)]
enum Effect {
    Clears,
    /// The message is from the runtime.
    Keeps,
    Sets(Token),
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    /// The highest serial that the process has seen, and that of the last token that it received.
    clock: i64,
    received: i64,
    /// For the first so many messages in the mailbox. The rest clear the token.
    effects: VecDeque<Effect>,
    /// How many of them set it.
    queued_tokens: usize,
}

impl Token {
    fn parse(term: Term<'_>) -> Option<Token> {
        let [flags, label, serial, sender, previous] = term.as_array()?;
        Some(Token {
            flags: flags.as_int()?,
            label: OwnedTerm::lasting(label),
            serial: serial.as_small()?,
            sender: OwnedTerm::lasting(sender),
            previous: previous.as_small()?,
        })
    }

    fn term<'h>(&self, heap: &'h Heap) -> Term<'h> {
        let [label, sender] = [&self.label, &self.sender].map(|part| heap.copy_owned(part));
        heap.make((self.flags, label, self.serial, sender, self.previous))
    }

    fn has(&self, flag: Atom) -> bool {
        bit_of(flag).is_some_and(|bit| self.flags & bit != 0)
    }

    fn part<'h>(&self, part: Atom, heap: &'h Heap) -> Option<Term<'h>> {
        match part.name() {
            "label" => Some(heap.copy_owned(&self.label)),
            "serial" => Some(heap.make((self.previous, self.serial))),
            _ => bit_of(part).map(|_| self.has(part).into()),
        }
    }

    /// Tells the system tracer, if the token has the flag of that name.
    fn report(&self, process: &Process, event: Atom, receiver: Term<'_>, message: Term<'_>) {
        let tracer = *SYSTEM_TRACER.lock().expect("panics abort");
        let is_wanted = |tracer: &Tracer| {
            self.has(event) && !process.is_sensitive() && tracer.0 != Peer::from(process.pid())
        };
        let Some(tracer) = tracer.filter(is_wanted) else { return };
        let heap = Heap::new();
        let info = (event, (self.previous, self.serial), self.sender.term(), receiver, message);
        let time = timestamp(Flags(self.flags >> TIME_SHIFT), &heap);
        let parts = [atom!("seq_trace").term(), self.label.term(), heap.make(info)];
        tracer.send(heap.tuple_of_parts([&parts, time.as_slice()]));
    }
}

fn bit_of(flag: Atom) -> Option<u32> {
    FLAGS.iter().position(|&known| known == flag).map(|position| 1 << position)
}

/// Lets `change` at the state, and then marks the process if it has anything to follow.
fn update<R>(process: &Process, change: impl FnOnce(&mut State) -> R) -> R {
    let (result, is_active) = process.with_extension(|state: &mut State| {
        let result = change(state);
        let is_active = state.token.is_some() || state.queued_tokens > 0;
        if !is_active {
            state.effects = VecDeque::new();
        }
        (result, is_active)
    });
    if is_active != process.has_mark(Mark::Sequential) {
        tracing::set_mark(process.pid(), Mark::Sequential, is_active);
    }
    result
}

fn current(process: &Process) -> Option<Token> {
    process.read_extension(|state: &State| state.token.clone())?
}

/// Gives the token its next serial, for something that the process does.
fn advance(process: &Process) -> Option<Token> {
    process.has_mark(Mark::Sequential).then_some(())?;
    let sender = process.pid().term().into();
    update(process, |state| {
        let token = state.token.as_mut()?;
        state.clock += 1;
        (token.serial, token.previous, token.sender) = (state.clock, state.received, sender);
        Some(token.clone())
    })
}

impl State {
    fn adopt(&mut self, token: Token) {
        (self.received, self.clock) = (token.serial, self.clock.max(token.serial));
        self.token = Some(token);
    }
}

pub(crate) fn follow(process: &Process, event: Event<'_>) {
    let is_active = process.has_mark(Mark::Sequential);
    match event {
        Event::Sending { to, message, .. } => {
            if let Some(token) = advance(process) {
                let receiver = to.as_atom().and_then(names::whereis).map_or(to, |peer| peer.term());
                token.report(process, atom!("send"), receiver, message);
            }
        }
        Event::Received { position, sender, token, .. } if is_active || token.is_some() => {
            let plain = if sender.is_some() { Effect::Clears } else { Effect::Keeps };
            let effect = token.and_then(Token::parse).map_or(plain, Effect::Sets);
            update(process, |state| {
                state.queued_tokens += usize::from(matches!(effect, Effect::Sets(_)));
                state.effects.resize(position.max(state.effects.len()), Effect::Clears);
                state.effects.insert(position, effect);
            });
        }
        Event::Taken { message, position } if is_active => {
            let received = update(process, |state| {
                match state.effects.remove(position).unwrap_or(Effect::Clears) {
                    Effect::Clears => state.token = None,
                    Effect::Keeps => {}
                    Effect::Sets(token) => {
                        state.queued_tokens -= 1;
                        state.adopt(token.clone());
                        return Some(token);
                    }
                }
                None
            });
            if let Some(token) = received {
                token.report(process, atom!("receive"), process.pid().term(), message);
            }
        }
        _ => {}
    }
}

pub(crate) fn pass_on(parent: &Process, child: &Process) {
    if let Some(token) = advance(parent) {
        update(child, |state| state.adopt(token));
    }
}

/// `[]` if the process has none.
pub fn token<'h>(process: &Process, heap: &'h Heap) -> Term<'h> {
    current(process).map_or(Term::NIL, |token| token.term(heap))
}

/// As `erlang:seq_trace_info/1`.
pub fn get<'h>(process: &Process, part: Atom, heap: &'h Heap) -> Option<Term<'h>> {
    match current(process) {
        Some(token) => Some(heap.make((part, token.part(part, heap)?))),
        None if matches!(part.name(), "label" | "serial") => Some(Term::NIL),
        None => bit_of(part).map(|_| heap.make((part, false))),
    }
}

/// As `erlang:seq_trace/2`: returns what the part was.
pub fn set<'h>(process: &Process, part: Atom, value: Term<'_>, heap: &'h Heap) -> Option<Term<'h>> {
    if part == atom!("sequential_trace_token") {
        let previous = value.is_nil().then(|| token(process, heap))?;
        if !previous.is_nil() {
            update(process, |state| state.token = None);
        }
        return Some(previous);
    }
    let (zero, sender) = (Term::small(0).into(), process.pid().term().into());
    let (previous_serial, current) = (update(process, |state| state.received), current(process));
    let fresh = Token { flags: 0, label: zero, serial: 0, sender, previous: previous_serial };
    let mut token = current.unwrap_or(fresh);
    let previous = token.part(part, heap)?;
    match part.name() {
        "label" => token.label = OwnedTerm::lasting(value),
        "serial" => {
            let [previous, serial] = value.as_array()?;
            (token.previous, token.serial) = (previous.as_small()?, serial.as_small()?);
            update(process, |state| (state.received, state.clock) = (token.previous, token.serial));
        }
        _ if value.as_bool()? => token.flags |= bit_of(part)?,
        _ => token.flags &= !bit_of(part)?,
    }
    update(process, |state| state.token = Some(token));
    Some(previous)
}

/// False if the process has no token, or one with another label.
pub fn print(process: &Process, label: Option<Term<'_>>, message: Term<'_>) -> bool {
    let fits = |token: Token| label.is_none_or(|label| label == token.label.term());
    let token = current(process).is_some_and(fits).then(|| advance(process)).flatten();
    token.inspect(|token| token.report(process, atom!("print"), Term::NIL, message)).is_some()
}

pub(crate) fn system_tracer(new: Option<Term<'_>>) -> Bif<Term<'static>> {
    let mut tracer = SYSTEM_TRACER.lock().expect("panics abort");
    let previous = tracer.filter(|tracer| tracer.is_alive());
    match new {
        None => {}
        Some(new) if new == Term::FALSE => *tracer = None,
        Some(new) => *tracer = Some(Tracer::from_term(new).filter(|it| it.is_alive()).or_badarg()?),
    }
    Ok(previous.map_or(Term::FALSE, Tracer::term))
}

/// Takes the tokens from all processes and messages.
pub(crate) fn reset() {
    for pid in table::pids() {
        beamc_vm::visit(pid, |process| {
            if let Some(process) = process.filter(|it| it.read_extension(|_: &State| ()).is_some())
            {
                update(process, |state| *state = State::default());
            }
        });
    }
}

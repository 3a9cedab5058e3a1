//! The interpreter's registers and frames, and the ways in and out of it.
//!
//! The interpreter is a native. Calls among interpreted functions stay inside one *run*, whose
//! frames are on the root stack where the native's arguments were. For anything else it returns a
//! request, with the number of words to keep, and is resumed when that has been served.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use beamc_abi::context::{Context, HEAP_CURSOR_OFFSET, Native, NativeResult, Request};
use beamc_abi::image::Entry;
use beamc_abi::term::{NIL, NONE, SMALL_SHIFT, small};
use beamc_beam_file::MAX_REGISTERS;
use beamc_term::{Heap, Term, atom};
use beamc_vm::code::{call_native_address, export_or_stub, fun_of};
use beamc_vm::interpreter::{CALL, FRAME_WORDS_SHIFT};
use beamc_vm::is_raising_apply;

use crate::mark::Mark;
use crate::natives;
use crate::op::{Jump, Op, Operand, RuntimeCall};
use crate::probe::Stub;

/// The next instruction.
pub type Pc = *const Op;

static LEAVE: Op = Op::Leave;
static FINISH: Op = Op::Finish;

const REGISTERS: usize = MAX_REGISTERS as usize;

/// Its methods are safe to call with the operands and jumps of the module that is running, which
/// the Erlang compiler's validator has checked. As on BEAM, nothing guards against forged code.
#[repr(C)]
pub struct Machine<'p> {
    /// For each space of operands, its address less the space's number.
    bases: [u64; 4],
    pub context: &'p Context,
    pub heap: &'p Heap,
    /// Where the run's frames start.
    bottom: *mut u64,
    /// What the native returns at [`Op::Leave`].
    pub outcome: u64,
    /// One more than a module can name, for `SCRATCH`.
    x: [MaybeUninit<u64>; REGISTERS + 1],
    pub floats: [MaybeUninit<f64>; REGISTERS],
}

/// The `native` of every interpreted entry, whose `data` is its first instruction.
///
/// # Safety
/// As for any [`Native`].
pub unsafe extern "C" fn enter(
    process: *mut Context,
    heap_top: u64,
    arguments: *mut u64,
) -> NativeResult {
    // The door's plain load of the entry's native must come before the load of its data.
    std::sync::atomic::fence(Acquire);
    // SAFETY: the callee is a fun, and as many arguments as its arity are in place.
    unsafe {
        with_machine(process, heap_top, arguments, |machine| {
            let fun =
                Term::from_raw(machine.context.callee.get()).as_fun().expect("a fun is called");
            machine.load_x(0, std::slice::from_raw_parts(arguments, fun.arity()));
            machine.push(Mark::Return.word(&FINISH));
            machine.enter_fun(fun.entry, fun.captured)
        })
    }
}

/// Goes on after a request. Above the `words` of frames is its result, or `NONE` and an exception.
///
/// # Safety
/// The frames are those that a run left.
pub unsafe extern "C" fn resume(
    process: *mut Context,
    heap_top: u64,
    frames: *mut u64,
    words: usize,
) -> NativeResult {
    // SAFETY: the frames end in a mark, and the words above them are as described.
    unsafe {
        with_machine(process, heap_top, frames, |machine| {
            let above = frames.add(words);
            machine.set_top(above);
            if Mark::of(*above.sub(1)) == Some(Mark::Resume) {
                let (pc, saved) =
                    (Mark::op(machine.pop()), (machine.pop() >> SMALL_SHIFT) as usize);
                machine.drop_words(saved);
                machine.load_x(0, std::slice::from_raw_parts(machine.top(), saved));
                pc
            } else if *above == NONE {
                machine.load_x(0, std::slice::from_raw_parts(above.add(1), 3));
                machine.handle_exception()
            } else {
                machine.load_x(0, &[*above]);
                Mark::op(machine.pop())
            }
        })
    }
}

/// # Safety
/// `process` is running on this thread, and `bottom` is where its free root stack starts.
#[inline(always)]
unsafe fn with_machine(
    process: *mut Context,
    heap_top: u64,
    bottom: *mut u64,
    start: impl FnOnce(&mut Machine) -> Pc,
) -> NativeResult {
    // SAFETY: the heap follows the context.
    let (context, heap) =
        unsafe { (&*process, &*process.byte_add(HEAP_CURSOR_OFFSET).cast::<Heap>()) };
    let mut place = MaybeUninit::<Machine>::uninit();
    let machine = place.as_mut_ptr();
    // SAFETY: all but the registers is written, in place because they are large.
    let machine = unsafe {
        let x = (&raw mut (*machine).x) as u64 - Operand::X_SPACE;
        let y = bottom as u64 - Operand::Y_SPACE;
        (&raw mut (*machine).bases).write([x, y, Operand::CONSTANT_SPACE.wrapping_neg(), 0]);
        (&raw mut (*machine).context).write(context);
        (&raw mut (*machine).heap).write(heap);
        (&raw mut (*machine).bottom).write(bottom);
        (&raw mut (*machine).outcome).write(NONE);
        &mut *machine
    };
    heap.cursor.top.set(heap_top);
    let pc = start(machine);
    machine.run(pc);
    NativeResult::new(machine.outcome, &heap.cursor)
}

#[inline(always)]
pub fn next(pc: Pc) -> Pc {
    pc.wrapping_add(1)
}

#[inline(always)]
pub fn follow(pc: Pc, to: Jump) -> Pc {
    pc.wrapping_offset(to.0 as isize)
}

#[inline]
pub fn is_interpreted(entry: &Entry) -> bool {
    entry.code.load(Acquire) == call_native_address()
        && entry.native.load(Acquire) == enter as *const () as u64
}

impl<'p> Machine<'p> {
    #[inline(always)]
    fn place(&self, operand: Operand) -> *mut u64 {
        self.bases[(operand.0 & Operand::SPACE_MASK) as usize].wrapping_add(operand.0) as *mut u64
    }

    #[inline(always)]
    pub fn get(&self, operand: Operand) -> Term<'p> {
        // SAFETY: validated code reads only registers that hold terms. None moves during a run.
        unsafe { Term::from_raw(*self.place(operand)) }
    }

    #[inline(always)]
    pub fn set(&mut self, operand: Operand, term: Term<'p>) {
        self.set_word(operand, term.raw());
    }

    #[inline(always)]
    pub fn set_word(&mut self, operand: Operand, word: u64) {
        // SAFETY: a destination is an X register, or a Y register in the current frame.
        unsafe { *self.place(operand) = word };
    }

    #[inline(always)]
    fn load_x(&mut self, first: u16, words: &[u64]) {
        for (&word, number) in words.iter().zip(first..) {
            // SAFETY: no call has as many arguments as there are registers. The write is volatile
            // so that these few words do not become a call of `memcpy`.
            unsafe { self.place(Operand::x(number)).write_volatile(word) };
        }
    }

    #[inline(always)]
    fn top(&self) -> *mut u64 {
        (self.bases[Operand::Y_SPACE as usize] + Operand::Y_SPACE) as *mut u64
    }

    /// The words of this run's frames.
    pub fn frames(&self) -> &[u64] {
        // SAFETY: they have all been pushed.
        unsafe {
            std::slice::from_raw_parts(self.bottom, self.top().offset_from_unsigned(self.bottom))
        }
    }

    /// The arguments of the function that is being entered.
    pub fn arguments(&self, arity: u8) -> &[Term<'p>] {
        // SAFETY: its caller has put them in the X registers.
        unsafe { std::slice::from_raw_parts(self.place(Operand::x(0)).cast(), arity.into()) }
    }

    #[inline(always)]
    fn set_top(&mut self, top: *mut u64) {
        self.bases[Operand::Y_SPACE as usize] = top as u64 - Operand::Y_SPACE;
    }

    #[inline(always)]
    pub fn push(&mut self, word: u64) {
        let top = self.top();
        // SAFETY: the root stack has room for all that a slice can push. Each frame costs a
        // reduction, and a large one more.
        unsafe { top.write_volatile(word) };
        self.set_top(top.wrapping_add(1));
    }

    #[inline(always)]
    pub fn pop(&mut self) -> u64 {
        self.drop_words(1);
        // SAFETY: it was pushed.
        unsafe { *self.top() }
    }

    #[inline(always)]
    pub fn drop_words(&mut self, count: usize) {
        self.set_top(self.top().wrapping_sub(count));
    }

    /// Makes a frame. It is filled, because an error can cause a collection at any instruction.
    #[inline(always)]
    pub fn allocate(&mut self, count: usize) {
        let top = self.top();
        let mut filled = 0;
        loop {
            // SAFETY: there is room, as in `push`, also for three words beyond the frame.
            unsafe { top.add(filled).cast::<[u64; 4]>().write([NIL; 4]) };
            filled += 4;
            if filled >= count {
                return self.set_top(top.wrapping_add(count));
            }
        }
    }

    /// Puts arguments in the free space above the frames.
    #[inline(always)]
    fn stage(&self, args: impl Iterator<Item = Operand>) -> usize {
        let top = self.top();
        // SAFETY: there is room, as in `push`.
        let write = |count, arg| unsafe {
            top.add(count).write_volatile(self.get(arg).raw());
            count + 1
        };
        args.fold(0, write)
    }

    /// The operands side by side. The slice is good until anything else is staged.
    #[inline(always)]
    pub fn gather(&self, operands: &[Operand]) -> &[Term<'p>] {
        // SAFETY: they have just been written there, and no caller stages more while it has them.
        unsafe {
            std::slice::from_raw_parts(self.top().cast(), self.stage(operands.iter().copied()))
        }
    }

    #[inline(always)]
    pub fn push_return(&mut self, pc: Pc) {
        self.push(Mark::Return.word(next(pc)));
    }

    #[inline(always)]
    pub fn return_from(&mut self, drop: u16) -> Pc {
        self.drop_words(drop.into());
        Mark::op(self.pop())
    }

    /// Leaves to have a request served, with its `count` arguments staged. The frames end in a mark.
    #[inline]
    fn leave(&mut self, request: u8, count: usize) -> Pc {
        let mut words = (self.top() as u64 - self.bottom as u64) / 8;
        if words == 1 {
            // Only the return to `FINISH` is left, so the request takes the run's place.
            // SAFETY: the arguments are just above that word.
            unsafe { self.bottom.copy_from(self.top(), count) };
            words = 0;
        }
        self.context
            .request
            .set(words << FRAME_WORDS_SHIFT | (count as u64) << 8 | u64::from(request));
        &LEAVE
    }

    /// Makes a request on behalf of the instruction at `pc`.
    #[cold]
    pub fn request(&mut self, pc: Pc, request: u8, args: impl Iterator<Item = Operand>) -> Pc {
        // The arguments may be Y registers, which pushing the mark renumbers.
        let terms: Vec<Term> = args.map(|arg| self.get(arg)).collect();
        self.request_with(pc, request, &terms)
    }

    #[cold]
    pub fn request_with(&mut self, pc: Pc, request: u8, args: &[Term<'p>]) -> Pc {
        self.push_return(pc);
        args.iter().for_each(|arg| self.push(arg.raw()));
        self.drop_words(args.len());
        self.leave(request, args.len())
    }

    /// Leaves with a request that gives no value, to go on at `pc` with `live` X registers.
    #[cold]
    pub fn pause(&mut self, pc: Pc, request: Request, live: u16) -> Pc {
        (0..live).for_each(|number| self.push(self.get(Operand::x(number)).raw()));
        self.push(small(live.into()));
        self.push(Mark::Resume.word(pc));
        self.leave(request as u8, 0)
    }

    #[inline]
    pub fn charge(&mut self, reductions: u16) {
        self.heap.cursor.poll_at.update(|poll_at| poll_at - i64::from(reductions));
    }

    /// Goes to `pc` at the cost of a reduction.
    #[inline(always)]
    pub fn count_call(&mut self, pc: Pc, live: u16) -> Pc {
        let poll_at = self.heap.cursor.poll_at.get() - 1;
        self.heap.cursor.poll_at.set(poll_at);
        if self.context.reductions.get() > poll_at {
            self.pause(pc, Request::Yield, live)
        } else {
            pc
        }
    }

    #[inline(always)]
    pub fn call(&mut self, pc: Pc, arity: u8, drop: u16, to: Jump) -> Pc {
        self.drop_words(drop.into());
        self.push_return(pc);
        self.count_call(follow(pc, to), arity.into())
    }

    #[inline(always)]
    pub fn tail_call(&mut self, pc: Pc, arity: u8, drop: u16, to: Jump) -> Pc {
        self.drop_words(drop.into());
        self.count_call(follow(pc, to), arity.into())
    }

    /// Prepares for a call by the instruction at `pc`.
    #[inline(always)]
    pub fn start_call(&mut self, pc: Pc, tail: Option<u16>) {
        match tail {
            Some(drop) => self.drop_words(drop.into()),
            None => self.push_return(pc),
        }
    }

    #[inline(always)]
    fn enter_fun(&mut self, entry: &Entry, captured: &[Term<'p>]) -> Pc {
        for (&value, number) in captured.iter().zip(u16::from(entry.arity)..) {
            self.load_x(number, &[value.raw()]);
        }
        let live = u16::from(entry.arity) + captured.len() as u16;
        self.count_call(entry.data.load(Acquire) as Pc, live)
    }

    #[inline(always)]
    fn call_entry(&mut self, entry: &Entry, fun: u64, captured: &[Term<'p>]) -> Pc {
        if is_interpreted(entry) {
            return self.enter_fun(entry, captured);
        }
        self.context.callee.set(fun);
        self.context.target.set(entry.code.load(Acquire));
        let count = self.stage((0..entry.arity.into()).map(Operand::x));
        self.leave(CALL, count)
    }

    #[inline(always)]
    pub fn call_export(&mut self, entry: &'static Entry) -> Pc {
        self.call_entry(entry, fun_of(entry).raw(), &[])
    }

    #[inline(always)]
    pub fn call_fun(&mut self, pc: Pc, fun: Term<'p>, arity: u8, tail: Option<u16>) -> Pc {
        let Some(callee) = fun.as_fun().filter(|callee| callee.entry.arity == arity) else {
            if tail.is_none() {
                // BEAM has pushed the return address by now, so the caller shows twice. Nothing
                // returns to this mark, and its odd address keeps the two frames apart.
                self.push_return(pc.wrapping_byte_add(1));
            }
            self.context.callee.set(fun.raw());
            return self.request(pc, Request::BadCall as u8, (0..arity.into()).map(Operand::x));
        };
        self.start_call(pc, tail);
        self.call_entry(callee.entry, fun.raw(), callee.captured)
    }

    pub fn apply(&mut self, pc: Pc, arity: u8, tail: Option<u16>) -> Pc {
        let [module, function] = [0, 1].map(|after| self.get(Operand::x(u16::from(arity) + after)));
        let names = [module, function, Term::small(arity.into())];
        if let Some(fun) = self.call_with(natives::resolve, &names) {
            return self.call_fun(pc, fun, arity, tail);
        }
        // `apply/3` raises the error, or calls the BIF that does.
        let arguments =
            self.heap.list((0..arity.into()).map(|number| self.get(Operand::x(number))));
        self.load_x(0, &[module, function, arguments].map(Term::raw));
        self.push_return(pc);
        self.call_export(export_or_stub(atom!("erlang"), atom!("apply"), 3))
    }

    /// The caller keeps its frame if it is to show in a trace.
    #[inline]
    pub fn tail_apply(&mut self, pc: Pc, entry: &'static Entry, drop: u16) -> Pc {
        let [module, function, arguments] = [0, 1, 2].map(|number| self.get(Operand::x(number)));
        self.start_call(pc, (!is_raising_apply(module, function, arguments)).then_some(drop));
        self.call_export(entry)
    }

    #[inline(always)]
    fn call_native(&mut self, native: Native, arguments: *mut u64) -> Option<Term<'p>> {
        let process = std::ptr::from_ref(self.context).cast_mut();
        // SAFETY: the native is one that only returns or fails, and its arguments are in place.
        unsafe {
            let result = native(process, self.heap.cursor.top.get(), arguments);
            (result.value != NONE).then(|| Term::from_raw(result.value))
        }
    }

    #[inline]
    pub fn call_with(&mut self, native: Native, args: &[Term<'p>]) -> Option<Term<'p>> {
        args.iter().for_each(|arg| self.push(arg.raw()));
        self.drop_words(args.len());
        self.call_native(native, self.top())
    }

    /// Goes `to` a failure label, or raises the error of an instruction native.
    #[inline]
    pub fn fail(&mut self, pc: Pc, to: Jump) -> Pc {
        match to {
            Jump::RAISE => self.request_with(pc, Request::InstructionFailed as u8, &[]),
            _ => follow(pc, to),
        }
    }

    #[inline]
    pub fn runtime(&mut self, pc: Pc, call: &RuntimeCall, dst: Operand, to: Jump) -> Pc {
        self.stage(call.args.iter().copied());
        let Some(value) = self.call_native(call.native, self.top()) else {
            return self.fail(pc, to);
        };
        self.set(dst, value);
        next(pc)
    }

    /// Calls a BIF that only returns or fails.
    #[inline(always)]
    pub fn leaf(
        &mut self,
        pc: Pc,
        entry: &'static Entry,
        args: impl Iterator<Item = Operand> + Clone,
        dst: Operand,
        to: Jump,
    ) -> Pc {
        let mut native = entry.native.load(Relaxed);
        if native == enter as *const () as u64 {
            // The BIF is being traced. As on BEAM, operators and guards do not count as calls.
            // SAFETY: `pc` is the instruction that is running.
            if matches!(unsafe { &*pc }, Op::CallLeaf { .. }) {
                return self.call_traced_leaf(pc, entry);
            }
            native = Stub::of(entry).inner.native.load(Relaxed);
        }
        self.stage(args.clone());
        self.context.callee.set(fun_of(entry).raw());
        // SAFETY: the `native` of a BIF's entry is such a function.
        let native = unsafe { std::mem::transmute::<usize, Native>(native as usize) };
        match self.call_native(native, self.top()) {
            Some(value) => {
                self.set(dst, value);
                next(pc)
            }
            None if to == Jump::RAISE => self.request(pc, Request::NativeFailed as u8, args),
            None => follow(pc, to),
        }
    }

    #[cold]
    #[inline(never)]
    fn call_traced_leaf(&mut self, pc: Pc, entry: &'static Entry) -> Pc {
        self.push_return(pc);
        self.call_export(entry)
    }

    /// Takes the class, reason and raw trace in X0 to X2 to the innermost handler of this run, or
    /// else to the run's caller.
    pub fn handle_exception(&mut self) -> Pc {
        let exception = [0, 1, 2].map(|number| self.get(Operand::x(number)));
        let mut frame_top = self.top();
        while self.top() > self.bottom {
            let word = self.pop();
            match Mark::of(word) {
                Some(Mark::Return) => frame_top = self.top(),
                Some(mark @ (Mark::Try | Mark::Catch)) => {
                    self.set_top(frame_top);
                    if mark == Mark::Catch {
                        let value = self.call_with(natives::caught_value, &exception);
                        self.set(Operand::x(0), value.expect("every exception has a value"));
                    }
                    return Mark::op(word);
                }
                _ => {}
            }
        }
        let count = self.stage((0..3).map(Operand::x));
        self.leave(Request::RawRaise as u8, count)
    }
}

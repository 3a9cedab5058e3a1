//! Lowers the steps of a `receive`.

use beamc_abi::context::Request;
use beamc_abi::instruction::InstructionNative;
use beamc_beam_file::{Label, Register, Source};

use super::Lowering;
use crate::function::*;

impl Lowering<'_> {
    pub(super) fn peek_message(&mut self, empty: Label, dst: Register) {
        let empty = self.label(empty);
        let message = self.check(Checked::Runtime(InstructionNative::ReceivePeek), &[], empty);
        self.write(dst, message);
    }

    /// Costs a reduction, since the mailbox may be of any length.
    pub(super) fn skip_message(&mut self, retry: Label) {
        self.op(Op::Runtime(InstructionNative::ReceiveNext), &[]);
        let pause = self.aside(&[], |this| this.suspend(Request::Yield, retry));
        self.forbid(Test::MustPoll, &[], pause);
        self.jump_to(retry);
    }

    pub(super) fn wait(&mut self, retry: Label) {
        self.suspend(Request::Wait, retry);
    }

    pub(super) fn wait_with_timeout(&mut self, retry: Label, timeout: Source) {
        let timeout = self.read(timeout);
        let bad =
            self.aside(&[], |this| this.raise(Callee::Suspend(Request::InstructionFailed), &[]));
        let timer = Checked::Runtime(InstructionNative::ReceiveTimer);
        let expired = [self.check(timer, &[timeout], bad), self.atom("true")];
        let wait = self.aside(&[], |this| this.wait(retry));
        self.require(Test::Exact, &expired, wait);
    }

    fn suspend(&mut self, request: Request, retry: Label) {
        self.call(Callee::Suspend(request), &[]);
        self.jump_to(retry);
    }
}

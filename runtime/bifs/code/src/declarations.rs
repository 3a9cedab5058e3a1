//! The native records that one version of a module declares.

use beamc_beam_file as beam;
use beamc_term::{Heap, LiteralArea, Term};
use beamc_vm::code;

#[derive(Default)]
pub struct Declarations(Option<LiteralArea>);

impl Declarations {
    pub fn of(module: &beam::Module) -> Result<Declarations, String> {
        if module.records.is_empty() {
            return Ok(Declarations(None));
        }
        let heap = Heap::new();
        let declare = |record: &beam::Record| {
            heap.from_value(&record.declaration(module), &mut code::export_or_stub)
        };
        let all: Result<Vec<_>, _> = module.records.iter().map(declare).collect();
        let area = LiteralArea::new(heap.list(all.map_err(|error| error.to_string())?));
        Ok(Declarations(Some(area.map_err(|_| "there is no room for its records")?)))
    }

    /// A literal list of declarations, as [`beamc_abi::record`] describes them.
    pub fn list(&self) -> Term<'static> {
        self.0.as_ref().map_or(Term::NIL, LiteralArea::term)
    }
}

impl Drop for Declarations {
    fn drop(&mut self) {
        if let Some(area) = self.0.take() {
            beamc_vm::retire_literals(area);
        }
    }
}

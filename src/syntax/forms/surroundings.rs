//! What a MIR file has around its bodies and a fragment lacks: an IR module that gives each function's target
//! and calling convention, and the keys that say how it is entered.

use rustc_hash::FxHashMap;

use crate::source::Rewrite;
use crate::target::Isa;

#[derive(Default)]
pub(crate) struct Surroundings {
    /// Indented, as a MIR file embeds it.
    pub(super) ir: String,
    pub(super) functions: FxHashMap<String, Extras>,
}

/// What is added to the document of one function.
#[derive(Default)]
pub(super) struct Extras {
    /// Lines of YAML.
    pub keys: String,
    /// A line for the entry block.
    pub entry_live_ins: String,
    /// It numbers the classes of inline assembly, and names the register masks.
    pub isa: Option<&'static Isa>,
}

impl Surroundings {
    /// Those of the function `name` alone, with more `keys` for its document.
    pub(super) fn of_one(name: &str, ir: String, keys: String, isa: Option<&'static Isa>) -> Self {
        Self { ir, functions: FxHashMap::from_iter([(name.to_owned(), Extras { keys, isa, ..Extras::default() })]) }
    }

    pub(super) fn write_ir(&self, out: &mut Rewrite) {
        if !self.ir.is_empty() {
            out.add("--- |\n").add(&self.ir).add("...\n");
        }
    }
}

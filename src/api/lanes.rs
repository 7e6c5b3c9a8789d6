//! Which lanes of each register in a [`Module`] are defined, used and divergent.

use crate::ir::Module;
use crate::report::LaneReport;
use crate::source::Diagnostic;

/// What `mirlane lanes` says of one virtual register. Bit `i` of a mask stands for bits `16i..16i+16` of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegisterLanes {
    /// Such as `%38`.
    pub name: String,
    /// Such as `vgpr_32`.
    pub class: &'static str,
    /// The lanes that hold a value on some path.
    pub defined: u64,
    /// The lanes that reach something other than a copy.
    pub used: u64,
    /// The lanes that can differ between threads. It is known for GFX11 code in SSA form.
    pub divergent: Option<u64>,
}

impl Module {
    /// Analyses each virtual register of `function`. The `dead` and `undef` flags in the input are ignored.
    ///
    /// ```
    /// # use mirlane::{Module, TargetOptions};
    /// let text = "
    ///     %0:vgpr_32 = COPY $vgpr0
    ///     %1:vgpr_16 = COPY %0.hi16
    ///     S_ENDPGM 0, implicit %1
    /// ";
    /// let module = Module::parse("half.mir", text, &TargetOptions::default())?;
    /// let name = module.function_names().next().unwrap();
    /// let whole = &module.lanes(name).unwrap()[0];
    /// assert_eq!((whole.defined, whole.used, whole.divergent), (0b11, 0b10, Some(0b11)));
    /// # Ok::<(), Vec<mirlane::Diagnostic>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such function, or if its registers have no classes yet.
    pub fn lanes(&self, function: &str) -> Result<Vec<RegisterLanes>, Diagnostic> {
        let func = self.function_named(function)?;
        let report = LaneReport::new(func)?;
        let register = |vreg| {
            let (defined, used, divergent) = report.masks(vreg);
            RegisterLanes {
                name: func.show(vreg).to_string(),
                class: func.class(vreg).name(),
                defined: defined.0,
                used: used.0,
                divergent: divergent.map(|lanes| lanes.0),
            }
        };
        Ok(func.vregs.ids().map(register).collect())
    }
}

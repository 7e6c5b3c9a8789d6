//! Runs every part of the reader on a text, for the fuzz target `llvm_ir`. Commands read only what they need.

use std::sync::Arc;

use super::{EmbeddedIr, IrFence, IrModule};
use crate::source::Source;

/// Returns how many of the module's globals, functions and metadata nodes could be read.
pub fn read_whole_module(text: &str) -> usize {
    let Ok(source) = Source::new("test.ll", text.to_owned()).map(Arc::new) else { return 0 };
    let embedded = EmbeddedIr::new(Arc::clone(&source), Some(source.span_of(source.text())));
    let (module, index) = (IrModule::new(&embedded), embedded.index());
    let mut count = 0;
    for (name, &start) in &index.globals {
        count += usize::from(module.global(name).is_ok());
        if let Ok(prototype) = module.prototype_at(source.span_of(&source.text()[start..])) {
            prototype.kernel_arguments();
            prototype.parameters.iter().for_each(|parameter| _ = parameter.ty.scalars());
            module.attachment(&prototype, "reqd_work_group_size");
        }
    }
    for name in index.metadata.keys() {
        let node = module.node(name);
        count += usize::from(!node.is_empty());
        node.into_iter().for_each(|element| _ = module.type_of(element));
    }
    for fence in source.text().lines().map(str::trim_start).filter_map(IrFence::parse) {
        module.strings_under(fence.mmra.unwrap_or_default());
    }
    _ = (module.triple(), module.retained_globals(), module.constructors("llvm.global_ctors"));
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "%S = type { i8, [2 x <2 x half>] }
@g = addrspace(1) constant %S { i8 1, [2 x <2 x half>] zeroinitializer }, align 8, section \"s\"
@p = global ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(1) @g to ptr), i64 4)
define amdgpu_kernel void @f(ptr addrspace(4) byref(%S) align 16 %s, i32 range(i32 0, 5) %n) !reqd_work_group_size !0 {
  fence syncscope(\"agent\") release, !mmra !0
}
!0 = !{i32 64, !\"text\", <2 x i8> poison}
";

    #[test]
    fn no_truncation_of_a_module_makes_the_reader_panic() {
        assert_eq!(read_whole_module(MODULE), 4);
        (0..MODULE.len()).for_each(|end| assert!(read_whole_module(&MODULE[..end]) <= 4));
    }
}

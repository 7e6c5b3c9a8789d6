//! Recognises input that is not MIR, such as LLVM IR or assembly, and says how to get MIR from it.

use super::line;
use crate::source::Diagnostic;

/// Input that is not MIR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Foreign {
    Empty,
    Ir,
    /// A log whose dumps are all of IR.
    IrDumps,
    Bitcode,
    Assembly,
    Object,
    Binary,
    Other,
}

impl Foreign {
    /// `None` if `text` may be MIR.
    pub fn recognise(text: &str) -> Option<Self> {
        let holds_mir = |line: &str| ["---", "...", "name:", "body:"].iter().any(|start| line.starts_with(start));
        match text.as_bytes() {
            _ if text.trim().is_empty() => Some(Self::Empty),
            _ if text.starts_with("BC\u{fffd}") || text.starts_with("\u{fffd}\u{fffd}\u{17}\u{b}") => {
                Some(Self::Bitcode)
            }
            [0x7f, b'E', b'L', b'F', ..] => Some(Self::Object),
            // What we print starts with `---`, and must read back wherever a stray NUL has moved to.
            bytes if !bytes.starts_with(b"---") && bytes[..bytes.len().min(64)].contains(&0) => Some(Self::Binary),
            _ => Self::language(text)
                .or_else(|| (!text.lines().any(|line| holds_mir(line) || line::is_code(line))).then_some(Self::Other)),
        }
    }

    /// Judges by the first line that only one language has.
    pub(super) fn language(text: &str) -> Option<Self> {
        let starts = |line: &str, starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
        for line in text.lines().map(str::trim_start).filter(|line| !line.starts_with('#')) {
            if starts(line, &["---", "body:", "name: "]) || line::is_code(line) {
                break;
            } else if starts(line, &["*** IR Dump", "; *** IR Dump"]) {
                return Some(Self::IrDumps);
            } else if starts(line, &["define ", "declare ", "target triple", "target datalayout", "; ModuleID"]) {
                return Some(Self::Ir);
            } else if starts(line, &[".amdgcn_target", ".amdhsa_", ".text", "s_", "v_", "global_"])
                && !line.contains(':')
            {
                return Some(Self::Assembly);
            }
        }
        None
    }

    /// Names the cause and the command to run.
    pub fn refusal(self, file: &str) -> Diagnostic {
        let select = |input: &str| {
            let input = shlex::try_quote(input).unwrap_or("FILE.ll".into());
            format!("llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-before=si-fix-sgpr-copies {input} -o out.mir")
        };
        let from_this = || format!("make MIR from it with `{}`", select(if file == "<stdin>" { "-" } else { file }));
        let from_ir = || format!("make MIR from its IR with `{}`", select("FILE.ll"));
        let (what, help) = match self {
            Self::Empty => ("is empty", "llc prints dumps on standard error: save them with `2> FILE`".to_owned()),
            Self::Ir => ("is LLVM IR, not MIR", from_this()),
            Self::IrDumps => {
                ("has dumps of LLVM IR, but none of machine code", "run `llc -print-after-all`".to_owned())
            }
            Self::Bitcode => ("is LLVM bitcode, not MIR", from_this()),
            Self::Assembly => ("is assembly, not MIR", from_ir()),
            Self::Object => ("is an object file, not MIR", from_ir()),
            Self::Binary => ("is not text", "unpack it, or save it as UTF-8 or with a byte-order mark".to_owned()),
            Self::Other => ("holds no MIR", format!("make some with `{}`", select("FILE.ll"))),
        };
        Diagnostic::bad_input(format!("{file} {what}")).with_help(help)
    }
}

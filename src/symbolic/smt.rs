//! Writes a query in SMT-LIB, and runs an outside solver on it.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use super::circuit::{Bit, Gate};
use super::sat::{Answer, Model};

/// The nodes on which `bits` depend, each after its inputs.
fn cone(bits: &[Bit]) -> BTreeSet<usize> {
    let (mut nodes, mut pending) = (BTreeSet::new(), bits.to_vec());
    while let Some(bit) = pending.pop() {
        if bit.constant().is_none() && nodes.insert(bit.node()) {
            pending.extend(bit.gate().inputs());
        }
    }
    nodes
}

fn term(bit: Bit) -> String {
    match bit.constant() {
        Some(value) => value.to_string(),
        None if bit.is_complement() => format!("(not n{})", bit.node()),
        None => format!("n{}", bit.node()),
    }
}

/// A script that asks whether `bits` can all be true.
pub(crate) fn to_smt_lib(bits: &[Bit]) -> String {
    let mut text = String::from("(set-option :produce-models true)\n(set-logic QF_BV)\n");
    for node in cone(bits) {
        _ = writeln!(text, "(declare-const n{node} Bool)");
        let gate = Bit::of_node(node).gate();
        let operator = match gate {
            Gate::False | Gate::Input => continue,
            Gate::And(_) => "and",
            Gate::Xor(_) => "xor",
            Gate::Select(_) => "ite",
        };
        let operands = Vec::from_iter(gate.inputs().iter().copied().map(term)).join(" ");
        _ = writeln!(text, "(assert (= n{node} ({operator} {operands})))");
    }
    bits.iter().for_each(|&bit| _ = writeln!(text, "(assert {})", term(bit)));
    text + "(check-sat)\n"
}

/// Runs `command` with the name of a script as its last argument. Fails with a message unless it answers.
pub(crate) fn ask(command: &[String], bits: &[Bit]) -> Result<Answer, String> {
    let (program, arguments) = command.split_first().ok_or("the solver's command is empty")?;
    let inputs = cone(bits).into_iter().map(Bit::of_node).filter(|bit| bit.gate() == Gate::Input);
    let wanted = Vec::from_iter(inputs.chain([Bit::TRUE]).map(term)).join(" ");
    let run = || {
        let mut script = tempfile::Builder::new().suffix(".smt2").tempfile()?;
        writeln!(script, "{}(get-value ({wanted}))", to_smt_lib(bits))?;
        Command::new(program).args(arguments).arg(script.path()).stdin(Stdio::null()).output()
    };
    let output = run().map_err(|error| format!("cannot run the solver `{program}`: {error}"))?;
    let text = String::from_utf8_lossy(&output.stdout);
    // The answer must come first. A solver that has rejected part of the script may go on to answer for the rest.
    let (answer, values) = text.split_once('\n').unwrap_or((&text, ""));
    match answer.trim() {
        "unsat" => Ok(Answer::Impossible),
        "sat" => {
            let words = Vec::from_iter(values.split(['(', ')', ' ', '\n', '\r']).filter(|word| !word.is_empty()));
            let value = |pair: &[&str]| Some((pair[0].strip_prefix('n')?.parse().ok()?, pair[1].parse().ok()?));
            Ok(Answer::Possible(Model::new(words.windows(2).filter_map(value))))
        }
        "unknown" | "timeout" => Ok(Answer::Unknown),
        "" => Err(format!("the solver `{program}` gave no answer ({})", output.status)),
        other => Err(format!("the solver `{program}` said `{}`", other.escape_debug().take(200).collect::<String>())),
    }
}

//! One function's YAML document.

use std::sync::Arc;

use nom::Parser;
use nom::combinator::all_consuming;

use super::embedded::Definitions;
use super::fields::require_closed;
use super::header::Headers;
use super::instruction::{physical_register, virtual_register};
use super::keywords::DEFAULT_DECLARATION_END;
use super::scope::{Fallible, Scope};
use super::targets::Targets;
use super::yaml::Yaml;
use super::{Outcome, body, fast_path, truncation};
use crate::ir::{Function, Section};
use crate::llvm_ir::EmbeddedIr;
use crate::source::token::{expect, failure, identifier, natural, next_line};
use crate::source::{Diagnostic, Source};

/// What all the functions of a file share.
pub(super) struct Context<'s> {
    pub source: &'s Arc<Source>,
    pub ir: &'s Arc<EmbeddedIr>,
    pub definitions: &'s Definitions<'s>,
    pub targets: &'s Targets<'s>,
    pub headers: Headers<'s>,
}

/// `text` is the function's document in the context's source.
pub(super) fn parse<'s>(context: &Context<'s>, text: &'s str) -> Outcome<Function> {
    let source = context.source;
    let at_line = |text: &str, message: &str| {
        let line = text.trim_start().lines().next().unwrap_or(text);
        vec![Diagnostic::bad_input(message).label(source, source.span_of(line), "")]
    };
    let entries: Result<Vec<_>, _> = Yaml::new(text).entries().collect();
    let entries = entries.map_err(|line| at_line(line, "expected a YAML key, such as `name:` or `body:`"))?;
    let value = |key| entries.iter().find(|entry| entry.0 == key).map(|entry| entry.1);
    let name = value("name").filter(|name| !name.token().is_empty());
    let name = name.ok_or_else(|| at_line(text, "this function has no `name:`"))?;
    if !name.is_scalar() {
        return Err(at_line(name.raw(), "expected a name alone on its line"));
    }

    let mut func =
        Function::new(Arc::clone(source), Arc::clone(context.ir), &name.string(), source.span_of(name.token()));
    func.signature = context.definitions.signature(source, &func.name);
    func.target = context.targets.of(&func);
    let section =
        |&(key, value): &(&str, Yaml)| Section { key: key.into(), text: source.span_of(value.raw()), is_edited: false };
    func.sections.extend(entries.iter().map(section));

    let mut scope = Scope::new(source, func, text.len());
    match context.headers.parse(&entries) {
        Ok(header) => scope.func.set_header(header),
        Err(error) => scope.report(error),
    }
    if let Some(list) = value("registers") {
        registers(&mut scope, list);
    }
    for item in value("liveins").into_iter().flat_map(Yaml::items) {
        require_closed(item).and_then(|()| live_in(&mut scope, item)).unwrap_or_else(|error| scope.report(error));
    }
    match value("body") {
        Some(text) if text.token().starts_with('|') => body::parse(&mut scope, next_line(text.raw())),
        Some(text) if !text.unquoted().is_empty() => scope.report(failure(text.token(), "expected `body: |`")),
        _ => {}
    }
    let func = scope.finish()?;
    truncation::check_function(&func, text).map_err(|error| vec![error])?;
    Ok(func)
}

/// The value of `registers:`. The grammar takes over at the first item that is not as llc prints it.
pub(super) fn registers<'s>(scope: &mut Scope<'s>, list: Yaml<'s>) {
    let mut rest = list.raw();
    scope.reserve_vregs(rest.len() / DEFAULT_DECLARATION_END.len());
    while let Some(after) = fast_path::register_declaration(scope, rest) {
        rest = after;
    }
    let rest = if rest.len() == list.raw().len() { list } else { Yaml::new(rest) };
    for item in rest.items() {
        require_closed(item).and_then(|()| register(scope, item)).unwrap_or_else(|error| scope.report(error));
    }
}

/// `{ id: 0, class: vgpr_32, preferred-register: '', flags: [  ] }`
fn register<'s>(scope: &mut Scope<'s>, item: Yaml<'s>) -> Fallible<'s, ()> {
    let field =
        |key| item.get(key).map(Yaml::unquoted).ok_or_else(|| failure(item.token(), format!("expected `{key}:`")));
    let (id, class) = (field("id")?, field("class")?);
    let (_, number) = expect("a register number", all_consuming(natural))(id)?;
    let vreg = scope.numbered_vreg(number, scope.span(id));
    let (preferred, flags) = (item.get("preferred-register"), item.get("flags").into_iter().flat_map(Yaml::items));
    let flags = Vec::from_iter(flags);
    // Both are printed anew, within quotes and brackets.
    let is_name = |value: &&Yaml| identifier(value.unquoted().trim_start_matches('%')).0.is_empty();
    if let Some(value) = preferred.iter().chain(&flags).find(|value| !is_name(value)) {
        return Err(failure(value.token(), "expected a name"));
    }
    let preferred = preferred.map_or("", Yaml::unquoted);
    let flags = Vec::from_iter(flags.into_iter().map(Yaml::token)).join(", ");
    let attributes = scope.func.add_text(&format!("preferred-register: '{preferred}', flags: [ {flags} ]"));
    scope.func.vreg_attributes.insert(vreg, attributes);
    scope.set_class(vreg, class)
}

/// `{ reg: '$sgpr4_sgpr5', virtual-reg: '%11' }`
fn live_in<'s>(scope: &mut Scope<'s>, item: Yaml<'s>) -> Fallible<'s, ()> {
    let reg = item.get("reg").ok_or_else(|| failure(item.token(), "expected `reg:`"))?;
    let (_, reg) = expect("a physical register", all_consuming(physical_register))(reg.unquoted())?;
    let copy = item.get("virtual-reg").map(Yaml::unquoted).filter(|name| !name.is_empty());
    let vreg = |name| expect("a virtual register", all_consuming(|input| virtual_register(scope, input))).parse(name);
    let copy = copy.map(vreg).transpose()?.map(|(_, vreg)| vreg);
    scope.func.live_ins.push((reg, copy));
    Ok(())
}

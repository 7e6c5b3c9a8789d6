//! Checks that imports in `src/` point one way.
//!
//! A top-level module may import only from those that `lib.rs` lists before it. Inside a module, no file may import
//! itself through its siblings, where a directory counts as one sibling and `mod.rs` as another. A re-export is not an
//! import: it is followed to the file that defines the name. Test code is not checked.
//!
//! The check reads paths in the text. It does not see method calls, so a file may still call a method that a higher
//! one adds to its type.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

/// The top-level modules whose files still import each other in a circle. An entry that is no longer needed fails.
const EXEMPT: &[&str] = &["ir", "syntax"];

/// A path from the crate's root, such as `["codegen", "regalloc", "Pool"]`.
type Path = Vec<String>;

#[derive(Default)]
struct File {
    /// The modules that it declares with `mod name;`, in order.
    children: Vec<String>,
    /// For a `mod.rs`, where each name that it brings in with `use` comes from.
    names: BTreeMap<String, Path>,
    /// Every path that it mentions, except in `pub use`.
    imports: Vec<Path>,
}

/// Splits code into words, `::` and single punctuation marks. Leaves out comments and items marked `#[cfg(test)]`.
fn tokens(text: &str) -> Vec<String> {
    let mut code = String::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if line == "#[cfg(test)]" {
            // rustfmt ends an item with a `;` or a `}` on a line that is not indented.
            lines.find(|line| !line.starts_with(' ') && line.ends_with([';', '}']));
            continue;
        }
        for c in line.split("//").next().unwrap().chars().chain([' ']) {
            if c.is_alphanumeric() || c == '_' { code.push(c) } else { code.extend([' ', c, ' ']) }
        }
    }
    code.replace(":  :", "::").split_whitespace().map(String::from).collect()
}

/// Reads a path or a `use` tree such as `a::{b, c::d}` from the front of `rest`, and adds each path to `found`
/// with the name that it goes by.
fn read_tree(rest: &mut &[String], mut path: Path, found: &mut Vec<(String, Path)>) {
    while let Some(token) = rest.split_off_first() {
        match token.as_str() {
            "{" => {
                while rest[0] != "}" {
                    read_tree(rest, path.clone(), found);
                    let end = rest.iter().position(|token| token == "," || token == "}").unwrap();
                    *rest = &rest[end + usize::from(rest[end] == ",")..];
                }
                *rest = &rest[1..];
                return;
            }
            "crate" => path.clear(),
            "super" => _ = path.pop(),
            "self" => {}
            name => path.push(name.into()),
        }
        if rest[0] != "::" {
            break;
        }
        *rest = &rest[1..];
    }
    let name = if rest[0] == "as" { rest.get(1) } else { path.last() };
    found.push((name.cloned().unwrap_or_default(), path));
}

/// Reads the file of `module`, and those of the modules under it.
fn read_module(module: Path, files: &mut BTreeMap<Path, File>) {
    let stem = format!("src/{}", module.join("/"));
    let candidates = [format!("{stem}.rs"), format!("{stem}/mod.rs"), format!("{stem}/lib.rs")];
    let tokens = tokens(&candidates.iter().find_map(|name| fs::read_to_string(name).ok()).expect(&stem));
    let children = tokens.windows(3).filter(|item| item[0] == "mod" && item[2] == ";").map(|item| item[1].clone());
    let mut file = File { children: children.collect(), ..File::default() };

    for at in 1..tokens.len() - 1 {
        let (before, token) = (tokens[at - 1].as_str(), &tokens[at]);
        let is_ours = ["crate", "super", "self"].contains(&token.as_str()) || file.children.contains(token);
        if !is_ours || tokens[at + 1] != "::" || ["::", ".", "in"].contains(&before) {
            continue;
        }
        let mut paths = Vec::new();
        read_tree(&mut &tokens[at..], module.clone(), &mut paths);
        if before == "use" && !file.children.is_empty() {
            file.names.extend(paths.clone());
        }
        if !(before == "use" && at > 1 && ["pub", ")"].contains(&tokens[at - 2].as_str())) {
            file.imports.extend(paths.into_iter().map(|(_, path)| path));
        }
    }
    for child in &file.children {
        read_module([&module[..], std::slice::from_ref(child)].concat(), files);
    }
    files.insert(module, file);
}

/// The module whose file defines what `path` names.
fn definer<'a>(path: &'a [String], files: &'a BTreeMap<Path, File>) -> &'a [String] {
    let depth = (0..=path.len()).rfind(|&depth| files.contains_key(&path[..depth])).unwrap();
    match path.get(depth).and_then(|name| files[&path[..depth]].names.get(name)) {
        Some(source) if source != path => definer(source, files),
        _ => &path[..depth],
    }
}

#[test]
fn imports_point_one_way() {
    let mut files = BTreeMap::new();
    read_module(Path::new(), &mut files);
    let rank = |module: &str| files[&Path::new()].children.iter().position(|child| child == module);

    // Each import is an edge between two siblings in the innermost directory that holds both files.
    let mut faults = BTreeSet::new();
    let mut edges: BTreeMap<(String, String), BTreeSet<String>> = BTreeMap::new();
    for (from, file) in files.iter().filter(|(module, _)| !module.is_empty()) {
        for path in &file.imports {
            let to = definer(path, &files);
            let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
            let sibling =
                |module: &[String]| module[..shared].join("/") + "/" + module.get(shared).map_or("mod", |name| name);
            if shared == 0 && to.first().is_some_and(|to| rank(to) > rank(&from[0])) {
                faults.insert(format!("{} imports {}, which lib.rs lists later", from.join("/"), path.join("::")));
            } else if shared > 0 && from != to {
                edges.entry((sibling(from), sibling(to))).or_default().extend(path.last().cloned());
            }
        }
    }
    assert!(edges.len() > 100, "the imports were not found");

    let mut needless = BTreeSet::from_iter(EXEMPT.iter().copied());
    for ((from, to), names) in &edges {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![to]);
        while let Some(file) = pending.pop() {
            pending.extend(edges.keys().filter(|(a, b)| a == file && reached.insert(b)).map(|(_, b)| b));
        }
        let module = from.split('/').next().unwrap();
        if reached.contains(from) && EXEMPT.contains(&module) {
            needless.remove(module);
        } else if reached.contains(from) {
            faults.insert(format!("in a circle: {from} imports {names:?} from {to}"));
        }
    }
    faults.extend(needless.iter().map(|module| format!("{module} has no circle, so remove it from EXEMPT")));
    assert!(faults.is_empty(), "\n{}\n", Vec::from_iter(faults).join("\n"));
}

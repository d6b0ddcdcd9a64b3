//! What holds a state's memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Write};
use std::iter::successors;

use ciranda::debug::{Heap, Reference};

use crate::names::{is_identifier, printable, quoted};

/// A path that holds less than this part of the heap is left out.
const SMALLEST_SHARE: usize = 100;
/// A table with more names than this is a map, whose other values are taken together.
const MOST_FIELDS: usize = 256;
const LONGEST_PATH: usize = 24;
const ITEMS: &str = "[*]";

/// What is in a heap, and the paths that lead to most of it. It displays as two tables.
///
/// Each object counts toward one shortest path. The items of a table are taken together, as `[*]`,
/// and `…` stands for the rest of a recursive structure.
///
/// ```
/// # let mut lua = ciranda::Lua::new()?;
/// lua.eval::<()>("cache = {} for i = 1, 1e4 do cache[i] = { text = ('x'):rep(500) } end")?;
/// let summary = ciranda_tools::HeapSummary::of(lua.heap());
/// let paths: Vec<_> = summary.paths.iter().map(|(path, _)| path.as_str()).collect();
/// assert_eq!(paths, ["_G", "_G.cache", "_G.cache[*]", "_G.cache[*].text"]);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapSummary {
    /// All that is reachable.
    pub total: Usage,
    /// That by type, largest first.
    pub types: Vec<(&'static str, Usage)>,
    /// Each path that holds a hundredth of it. Those that go on from one follow it, largest first.
    pub paths: Vec<(String, Usage)>,
}

/// An amount of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// About how many bytes the objects take.
    pub bytes: usize,
    /// Their number.
    pub objects: usize,
}

impl Usage {
    fn add(&mut self, more: Usage) {
        self.bytes += more.bytes;
        self.objects += more.objects;
    }
}

/// The objects that one path leads to. The first node is the empty path.
#[derive(Default)]
struct Node {
    parent: usize,
    step: String,
    children: HashMap<String, usize>,
    is_recursive: bool,
    usage: Usage,
}

impl HeapSummary {
    /// Walks a heap, such as [`Cx::heap`](ciranda::Cx::heap).
    pub fn of(heap: Heap<'_>) -> Self {
        let (mut nodes, mut node_of_object) = (vec![Node::default()], Vec::new());
        let (mut types, mut step) = (BTreeMap::<_, Usage>::new(), String::new());
        heap.visit(|object| {
            let holder = object.holder.map_or(0, |holder| node_of_object[holder]);
            step.clear();
            write_step(&mut step, &object.reference).expect("a string takes any text");
            let is_field = matches!(object.reference, Reference::Field(_));
            let node = follow(&mut nodes, holder, &step, is_field);
            let usage = Usage { bytes: object.bytes, objects: 1 };
            nodes[node].usage.add(usage);
            types.entry(object.type_name).or_default().add(usage);
            node_of_object.push(node);
        });
        for index in (1..nodes.len()).rev() {
            let Node { parent, usage, .. } = nodes[index];
            nodes[parent].usage.add(usage);
        }
        let mut summary =
            Self { total: nodes[0].usage, types: Vec::from_iter(types), paths: vec![] };
        summary.types.sort_by_key(|(_, usage)| Reverse(usage.bytes));
        summary.list_paths(&nodes, &nodes[0], "");
        summary
    }

    fn list_paths(&mut self, nodes: &[Node], node: &Node, path: &str) {
        let mut children: Vec<_> = node.children.values().map(|&child| &nodes[child]).collect();
        children.retain(|child| child.usage.bytes >= self.total.bytes / SMALLEST_SHARE);
        children.sort_by_key(|child| (Reverse(child.usage.bytes), &child.step));
        for child in children {
            let path = format!("{path}{}{}", child.step, if child.is_recursive { "…" } else { "" });
            self.paths.push((path.clone(), child.usage));
            self.list_paths(nodes, child, &path);
        }
    }
}

fn write_step(step: &mut String, reference: &Reference) -> fmt::Result {
    let text = |name| printable(&String::from_utf8_lossy(name));
    match *reference {
        Reference::Root(name) => step.write_str(name),
        Reference::Field(name) if is_identifier(name) => write!(step, ".{}", name.escape_ascii()),
        Reference::Field(name) => write!(step, "[{}]", quoted(name, 40)),
        Reference::Item => step.write_str(ITEMS),
        Reference::Key => step.write_str(" > keys"),
        Reference::Metatable => step.write_str(" > metatable"),
        Reference::Upvalue(name) => write!(step, " > upvalue {}", text(name)),
        Reference::Local { name, ref chunk } => {
            write!(step, " > {}: local {}", printable(chunk), text(name))
        }
        _ => Ok(()),
    }
}

/// The node that `step` leads to from the node `from`.
fn follow(nodes: &mut Vec<Node>, from: usize, step: &str, is_field: bool) -> usize {
    if step.is_empty() {
        return from;
    } else if let Some(&child) = nodes[from].children.get(step) {
        return child;
    } else if is_field && nodes[from].children.len() >= MOST_FIELDS {
        return follow(nodes, from, ITEMS, false);
    }
    let path = successors(Some(from), |&node| Some(nodes[node].parent)).take_while(|&it| it != 0);
    let mut alike = path.clone().filter(|&node| step != ITEMS && nodes[node].step == step);
    let repeated = alike.next().filter(|_| alike.next().is_some());
    if let Some(node) = repeated.or_else(|| (path.count() >= LONGEST_PATH).then_some(from)) {
        nodes[node].is_recursive = true;
        return node;
    }
    let new = nodes.len();
    nodes.push(Node { parent: from, step: step.into(), ..Node::default() });
    nodes[from].children.insert(step.into(), new);
    new
}

impl fmt::Display for HeapSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |f: &mut fmt::Formatter, name: &str, Usage { bytes, objects }| {
            let percent = 100 * bytes / self.total.bytes.max(1);
            writeln!(f, "{:>9} {percent:>4}% {objects:>9}  {name}", bytes.div_ceil(1024))
        };
        writeln!(f, "      KiB share   objects  type")?;
        row(f, "all", self.total)?;
        self.types.iter().try_for_each(|&(name, usage)| row(f, name, usage))?;
        writeln!(f, "\n      KiB share   objects  held by")?;
        self.paths.iter().try_for_each(|(path, usage)| row(f, path, *usage))
    }
}

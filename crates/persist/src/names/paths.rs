//! Searches the modules and the globals for the places where a value is kept.

use ciranda_vm::{Result, Str, Value, Vm};
use foldhash::HashMap;

use super::{GLOBALS, MAX_KEYS, MAX_PATHS, Path, Realm};
use crate::walk::identity;

/// How far a search always goes. A script may have copied a host's `engine.spawn` to a global,
/// which a new state does not have.
const FIRST_DEPTH: usize = 3;

struct Node {
    parent: Option<usize>,
    key: Str,
    value: Value,
    depth: usize,
    /// Whether this is the first node with its value.
    is_first: bool,
}

/// A breadth-first search through string keys, which goes only as far as it has to.
pub(super) struct Paths {
    nodes: Vec<Node>,
    expanded: usize,
    by_value: HashMap<usize, Vec<usize>>,
}

impl Paths {
    pub fn new(vm: &mut Vm, realm: Realm) -> Result<Self> {
        let mut paths = Self { nodes: Vec::new(), expanded: 0, by_value: HashMap::default() };
        paths.add(None, vm.string(GLOBALS)?.into(), realm.globals.into());
        let modules = realm.modules.into_iter().flat_map(|modules| vm.pairs(modules));
        let is_other = |it: &(Value, Value)| it.1.as_table() != Some(realm.globals);
        modules.filter(is_other).for_each(|(name, module)| paths.add(None, name, module));
        Ok(paths)
    }

    fn add(&mut self, parent: Option<usize>, key: Value, value: Value) {
        let address = identity(value).filter(|_| value.as_str().is_none());
        let (Some(key), Some(address)) = (key.as_str(), address) else { return };
        let known = self.by_value.entry(address).or_default();
        if known.len() < MAX_PATHS {
            let depth = parent.map_or(1, |parent| self.nodes[parent].depth + 1);
            known.push(self.nodes.len());
            self.nodes.push(Node { parent, key, value, depth, is_first: known.len() == 1 });
        }
    }

    /// The shortest paths to `value`.
    pub fn to(&mut self, vm: &mut Vm, value: Value) -> Result<Vec<Path>> {
        let address = identity(value).unwrap_or_default();
        while let Some(node) = self.nodes.get(self.expanded)
            && node.depth < MAX_KEYS
            && (node.depth < FIRST_DEPTH || !self.by_value.contains_key(&address))
        {
            let (parent, mut work) = (Some(self.expanded), 1);
            if let Some(table) = node.value.as_table().filter(|_| node.is_first) {
                let table = vm.behind_view(table).unwrap_or(table);
                // The array has no string keys.
                for field in (0..).map_while(|position| vm.field_at(table, position)) {
                    if let ciranda_vm::image::Field::Live(key, value) = field {
                        self.add(parent, key, value);
                    }
                    work += 1;
                }
            }
            self.expanded += 1;
            vm.charge(work);
            if vm.out_of_fuel() {
                vm.check_kill()?;
                vm.check_room(3 * size_of_val(&*self.nodes))?;
            }
        }
        let path = |&last: &usize| {
            let nodes = std::iter::successors(Some(last), |&index| self.nodes[index].parent);
            let mut keys: Path =
                nodes.map(|index| self.nodes[index].key.as_bytes().into()).collect();
            keys.reverse();
            keys
        };
        Ok(self.by_value.get(&address).into_iter().flatten().map(path).collect())
    }
}

//! A table behaves as a map, whatever shapes, dictionaries and arrays it goes through.

use std::collections::BTreeMap;

use ciranda::{FromLuaMulti, Function, IntoLuaMulti, Lua, Table};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::{option, sample};

/// A maker of `tables.lua`, and the number that it is given.
type Key = (&'static str, i64);

const KINDS: [&str; 7] = ["Int", "WholeFloat", "Fraction", "Name", "Long", "Bool", "Object"];

#[derive(Clone, Debug)]
enum Operation {
    /// Starts again, from a constructor with these items and names.
    Construct(Vec<Option<i64>>, Vec<i64>),
    Set(Key, Option<i64>),
    SetField(i64, Option<i64>),
    /// From this key on, so many more.
    SetRange(Key, i64, Option<i64>),
    Get(Key),
    Push(i64),
    Pop,
    TakeFirst(usize),
    Traverse {
        deletes_every: usize,
        by_hand: bool,
    },
    Collect,
}

fn operation() -> impl Strategy<Value = Operation> {
    let value = || option::weighted(0.7, 0..1000_i64);
    let name = || prop_oneof![0..6_i64, 0..40_i64];
    let near = || prop_oneof![1..10_i64, -2..140_i64];
    let key = || {
        prop_oneof![
            6 => (Just("Int"), near()),
            1 => (Just("Int"), sample::select(&[i64::MIN, 1 << 31, 1 << 32, i64::MAX][..])),
            4 => (Just("Name"), name()),
            2 => (sample::select(&["WholeFloat", "Fraction", "Long", "Object"][..]), 0..12_i64),
            1 => (Just("Bool"), 0..2_i64),
        ]
    };
    let start = prop_oneof![3 => (Just("Int"), near()), 1 => (Just("Name"), name())];
    prop_oneof![
        1 => (vec(value(), 0..12), vec(name(), 0..12))
            .prop_map(|(items, names)| Operation::Construct(items, names)),
        8 => (key(), value()).prop_map(|(key, value)| Operation::Set(key, value)),
        6 => (name(), value()).prop_map(|(name, value)| Operation::SetField(name, value)),
        3 => (start, 0..70_i64, value())
            .prop_map(|(first, more, value)| Operation::SetRange(first, more, value)),
        6 => key().prop_map(Operation::Get),
        4 => (0..1000_i64).prop_map(Operation::Push),
        2 => Just(Operation::Pop),
        2 => (1..30_usize).prop_map(Operation::TakeFirst),
        2 => (1..20_usize, any::<bool>())
            .prop_map(|(deletes_every, by_hand)| Operation::Traverse { deletes_every, by_hand }),
        1 => Just(Operation::Collect),
    ]
}

struct Twins {
    lua: Lua,
    operations: Table,
    model: BTreeMap<Key, i64>,
}

fn normal((kind, number): Key) -> Key {
    (if kind == "WholeFloat" { "Int" } else { kind }, number)
}

fn key_named(kind: &str, number: i64) -> Option<Key> {
    KINDS.into_iter().find(|&known| known == kind).map(|kind| (kind, number))
}

impl Twins {
    fn new() -> Twins {
        let mut lua = Lua::new().unwrap();
        let operations = lua.eval(include_str!("tables.lua")).unwrap();
        Twins { lua, operations, model: BTreeMap::new() }
    }

    fn call<R: FromLuaMulti>(&mut self, name: &str, arguments: impl IntoLuaMulti) -> R {
        let function: Function = self.operations.get(&mut self.lua, name).unwrap();
        function.call(&mut self.lua, arguments).unwrap()
    }

    fn note(&mut self, key: Key, value: Option<i64>) {
        match value {
            Some(value) => self.model.insert(normal(key), value),
            None => self.model.remove(&normal(key)),
        };
    }

    /// `#t`, which may be any border.
    fn border(&mut self) -> i64 {
        let length: i64 = self.call("length", ());
        let has = |index| self.model.contains_key(&("Int", index));
        assert!((length == 0 || has(length)) && !has(length + 1), "{length} is no border");
        length
    }

    /// The one index that the table has gained or lost. Which border it picks is its own choice.
    fn changed_index(&mut self) -> Option<i64> {
        let pairs = self.traverse(usize::MAX >> 1, false);
        let table: BTreeMap<_, _> = pairs.into_iter().collect();
        let gained = table.keys().filter(|key| !self.model.contains_key(key));
        let lost = self.model.keys().filter(|key| !table.contains_key(key));
        let changed: Vec<_> = gained.chain(lost).collect();
        assert!(matches!(changed[..], [] | [("Int", _)]), "{changed:?} have changed");
        changed.first().map(|key| key.1)
    }

    fn traverse(&mut self, deletes_every: usize, by_hand: bool) -> Vec<(Key, i64)> {
        let (kinds, numbers, values): (Vec<String>, Vec<i64>, Vec<i64>) =
            self.call("traverse", (deletes_every, by_hand));
        let keys = kinds.iter().zip(numbers).map(|(kind, number)| key_named(kind, number).unwrap());
        keys.zip(values).collect()
    }

    fn construct(&mut self, items: Vec<Option<i64>>, names: Vec<i64>) {
        self.model.clear();
        let mut source = String::new();
        for (item, index) in items.into_iter().zip(1..) {
            source += &item.map_or("nil, ".into(), |item| format!("{{ {item} }}, "));
            self.note(("Int", index), item);
        }
        for name in names {
            source += &format!("k{name} = {{ {name} }}, ");
            self.note(("Name", name), Some(name));
        }
        self.call("construct", format!("{{ {source} }}"))
    }

    fn apply(&mut self, operation: Operation) {
        let has_index = |model: &BTreeMap<Key, i64>, index| model.contains_key(&("Int", index));
        match operation {
            Operation::Construct(items, names) => self.construct(items, names),
            Operation::Set(key, value) => {
                self.note(key, value);
                self.call("set", (key.0, key.1, value))
            }
            Operation::SetField(name, value) => {
                self.note(("Name", name), value);
                self.call("set_field", (name, value))
            }
            Operation::SetRange((kind, first), more, value) => {
                (first..=first + more).for_each(|number| self.note((kind, number), value));
                self.call("set_range", (kind, first, first + more, value))
            }
            Operation::Get(key) => {
                let value: Option<i64> = self.call("get", key);
                assert_eq!(value, self.model.get(&normal(key)).copied(), "at {key:?}");
                self.border();
            }
            Operation::Push(value) => {
                self.call::<()>("push", value);
                let index = self.changed_index().expect("a key is added");
                assert!(!has_index(&self.model, index));
                assert!(index == 1 || has_index(&self.model, index - 1));
                self.note(("Int", index), Some(value));
            }
            Operation::Pop => {
                self.call::<()>("pop", ());
                // With a border of 0 it is `t[0]` that goes, if there is one.
                let index = self.changed_index().unwrap_or(0);
                assert!(!has_index(&self.model, index + 1));
                self.note(("Int", index), None);
            }
            Operation::TakeFirst(count) => (0..count).for_each(|_| {
                let (kind, number): (String, i64) = self.call("take_first", ());
                match key_named(&kind, number) {
                    Some(key) => assert!(self.model.remove(&key).is_some(), "{key:?} is absent"),
                    None => assert!(self.model.is_empty()),
                }
            }),
            Operation::Traverse { deletes_every, by_hand } => {
                let pairs = self.traverse(deletes_every, by_hand);
                let mut sorted = pairs.clone();
                sorted.sort_unstable();
                assert_eq!(sorted, Vec::from_iter(self.model.clone()));
                for &(key, _) in pairs.iter().skip(deletes_every - 1).step_by(deletes_every) {
                    self.note(key, None);
                }
            }
            Operation::Collect => self.call("collect", ()),
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(96))]

    #[test]
    fn a_table_is_a_map(operations in vec(operation(), 1..80)) {
        let mut twins = Twins::new();
        operations.into_iter().for_each(|operation| twins.apply(operation));
        twins.apply(Operation::Traverse { deletes_every: 1, by_hand: false });
        twins.apply(Operation::TakeFirst(1));
    }
}

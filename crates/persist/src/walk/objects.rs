//! Tasks, and the userdata of classes.

use std::collections::VecDeque;

use ciranda_scheduler::Task;
use ciranda_scheduler::listing::is_scripts;
use ciranda_scheduler::saved::{self, Queues};
use ciranda_vm::{Result, Value};
use foldhash::{HashMap, HashSet};

use super::{Body, Head, Origin, Rights, Walker};
use crate::wire::{part, tag};
use crate::{Parts, extensions, tasks};

#[derive(Default)]
pub(super) struct Objects {
    /// The host's tasks.
    founders: HashSet<Task>,
    /// For the family of each, its index among the roots.
    families: HashMap<u32, usize>,
    queues: Option<Queues>,
    /// The number of each class that has been named, by its index among the VM's.
    classes: HashMap<usize, usize>,
    /// The values of the objects whose bodies are due.
    bodies: VecDeque<Vec<Value>>,
    links: Vec<(Value, Vec<Value>)>,
}

impl Objects {
    pub fn add_founder(&mut self, index: usize, task: Task) {
        self.founders.insert(task);
        if let Some(family) = saved::family_of(task) {
            self.families.entry(family).or_insert(index);
        }
    }
}

impl Walker<'_> {
    pub(super) fn object_head(&mut self, value: Value) -> Head {
        let mut parts = Parts::default();
        let outcome = match Task::from_value(value) {
            _ if self.rights == Rights::Copy => Err(format!("a {}", self.vm.type_name(value))),
            Some(task) => self.task_head(task, &mut parts),
            None => self.class_head(value, &mut parts)?,
        };
        let origin = Origin::In(self.met.len() as u32);
        Ok(outcome.map(|()| {
            self.unpaid_values += parts.links.len();
            self.kept.extend(parts.companions.into_iter().map(|value| (value, origin)));
            self.objects.bodies.push_back(parts.values);
            self.objects.links.extend((!parts.links.is_empty()).then_some((value, parts.links)));
            Body::Values
        }))
    }

    fn task_head(&mut self, task: Task, parts: &mut Parts) -> std::result::Result<(), String> {
        let Objects { founders, families, queues, .. } = &mut self.objects;
        let queues = queues.get_or_insert_with(|| Queues::of(self.vm));
        let mut image = saved::read(self.vm, task, queues, &mut parts.values, &mut parts.links)?;
        // One that is inside a script's function is judged by that.
        if saved::root_of(task).is_some()
            && !self.outside.is_own(self.vm, task.maker())
            && !task.leaf(self.vm).functions_in_chain().any(is_scripts)
        {
            return Err("a task that is not this script's own".into());
        }
        image.is_hosts = founders.contains(&task);
        let founder = saved::family_of(task).and_then(|family| families.get(&family));
        self.out.byte(tag::TASK);
        tasks::write(&mut self.out, &image, founder.map_or(0, |index| index + 1));
        if let Some(root) = saved::root_of(task) {
            self.threads.owned.extend([root].into_iter().chain(task.leaf(self.vm).chain_root()));
        }
        Ok(())
    }

    fn class_head(
        &mut self,
        value: Value,
        parts: &mut Parts,
    ) -> Result<std::result::Result<(), String>> {
        let mut classes = extensions(self.vm).classes.iter().enumerate();
        let found = value.as_userdata().and_then(|object| {
            classes.find(|it| it.1.has(object)).map(|(index, class)| (object, index, class.clone()))
        });
        let Some((object, index, class)) = found else {
            return Ok(Err(match self.vm.type_name(value) {
                name if name == "FILE*" => "a file".to_owned(),
                name => format!("a {name}"),
            }));
        };
        if let Err(what) = class.save(self.vm, object, parts) {
            return Ok(Err(what));
        }
        let next = self.objects.classes.len();
        let number = *self.objects.classes.entry(index).or_insert(next);
        self.out.byte(tag::OBJECT);
        self.out.count(number);
        if number == next {
            self.out.text(class.name().as_bytes());
        }
        self.text(&parts.data.0).map(Ok)
    }

    pub(super) fn object_body(&mut self) -> Result<()> {
        let values = self.objects.bodies.pop_front().expect("each head has left its values");
        self.out.count(values.len());
        self.values(&values)
    }

    pub(super) fn write_links(&mut self) -> Result<()> {
        for (object, links) in std::mem::take(&mut self.objects.links) {
            self.out.byte(part::LINKS);
            self.value(object)?;
            self.out.count(links.len());
            for link in links {
                let is_present = self.is_present(link)?;
                self.value(if is_present { link } else { Value::NIL })?;
            }
        }
        Ok(())
    }
}

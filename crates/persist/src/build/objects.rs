//! Tasks, and the userdata of classes.

use std::rc::Rc;

use ciranda_scheduler::saved::{self, NewTask};
use ciranda_scheduler::{State, Task};
use ciranda_vm::{Result, Userdata, Value};
use foldhash::{HashMap, HashSet};

use super::{Blank, Builder};
use crate::wire::{invalid, invalid_image};
use crate::{Class, NewTasks, SaveKind, extensions, names, tasks};

enum Sort {
    /// The index of a task among the new ones.
    Task(usize),
    Class(Rc<dyn Class>),
}

struct Object {
    userdata: Userdata,
    sort: Sort,
    values: Vec<Value>,
    links: Vec<Value>,
}

#[derive(Default)]
pub(super) struct Objects {
    all: Vec<Object>,
    indices: HashMap<Userdata, usize>,
    classes: Vec<Rc<dyn Class>>,
    tasks: Vec<NewTask>,
    /// For each task, 0 or one more than the index of the root that has founded its family.
    families: Vec<usize>,
    /// What all this takes.
    pub bytes: usize,
}

impl Builder<'_> {
    fn add_object(&mut self, userdata: Userdata, sort: Sort) -> Value {
        let objects = &mut self.objects;
        objects.bytes += 2 * size_of::<Object>();
        objects.indices.insert(userdata, objects.all.len());
        self.blanks.push_back(Blank::Object(objects.all.len()));
        objects.all.push(Object { userdata, sort, values: Vec::new(), links: Vec::new() });
        userdata.into()
    }

    pub(super) fn task_head(&mut self) -> Result<Value> {
        let ((mut image, family), index) =
            (tasks::read(&mut self.input)?, self.objects.tasks.len());
        image.consents |= self.setting.is_scripts;
        let task = saved::blank(self.vm, image, index, self.setting.home)?;
        if !image.is_hosts {
            let metatable = (extensions(self.vm).task_metatable)(self.vm)?;
            self.vm.set_metatable(task.task.into(), metatable);
        }
        let userdata = Value::from(task.task).as_userdata().expect("a task is a userdata");
        self.objects.tasks.push(task);
        self.objects.families.push(family);
        Ok(self.add_object(userdata, Sort::Task(index)))
    }

    pub(super) fn class_head(&mut self) -> Result<Value> {
        let number = self.input.number::<usize>()?;
        if number == self.objects.classes.len() {
            let name = self.input.text()?;
            let class = extensions(self.vm).classes.iter().find(|it| it.name().as_bytes() == name);
            let missing = || names::missing(&format!("the class '{}'", names::shown(name)));
            self.objects.classes.push(class.ok_or_else(missing)?.clone());
        }
        let class = self.objects.classes.get(number).cloned();
        let class = class.ok_or_else(|| invalid("a reference to nothing"))?;
        let data = self.input.text()?;
        self.unpaid_values += data.len();
        let userdata = class.create(self.vm, data)?;
        Ok(self.add_object(userdata, Sort::Class(class)))
    }

    fn listed_values(&mut self) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        self.objects.bytes += self.values_into(&mut values)? * size_of::<Value>();
        Ok(values)
    }

    pub(super) fn object_body(&mut self, index: usize) -> Result<()> {
        self.objects.all[index].values = self.listed_values()?;
        Ok(())
    }

    pub(super) fn links(&mut self) -> Result<()> {
        let index =
            self.own_object()?.as_userdata().and_then(|it| self.objects.indices.get(&it).copied());
        let index = index.ok_or_else(|| invalid("links from something that has none"))?;
        self.objects.all[index].links = self.listed_values()?;
        Ok(())
    }

    /// Fills in the objects, and checks how tasks and threads belong together.
    pub(super) fn fill_objects(&mut self) -> Result<()> {
        let Objects { all, tasks, families, .. } = &mut self.objects;
        if all.is_empty() && self.chained.is_empty() {
            return Ok(());
        }
        for Object { userdata, sort, values, .. } in all {
            match sort {
                Sort::Class(class) => class.fill(self.vm, *userdata, values)?,
                &mut Sort::Task(index) => {
                    if !saved::fill(self.vm, &mut tasks[index], values)? {
                        return Err(invalid("a task with the wrong values"));
                    }
                }
            }
        }
        self.vm
            .link_chains(&self.chained, tasks.iter().filter_map(|it| it.threads))
            .map_err(invalid_image)?;

        let indices: HashMap<Task, usize> = tasks.iter().map(|it| it.task).zip(0..).collect();
        let may_found = matches!(self.setting.kind, Some(SaveKind::Task | SaveKind::State));
        let mut founded = HashSet::default();
        for index in 0..tasks.len() {
            let root = families[index]
                .checked_sub(1)
                .map(|it| self.roots.get(it).copied().unwrap_or_default());
            let founder = root.map(|root| {
                let founder = *indices.get(&Task::from_value(root)?)?;
                let image = &tasks[founder].image;
                (may_found
                    && image.is_hosts
                    && matches!(image.state, State::Ready | State::Waiting))
                .then_some(founder)
            });
            let is_founder = founder == Some(Some(index)) && founded.insert(index);
            if founder == Some(None) || tasks[index].image.is_hosts != is_founder {
                return Err(invalid("a task in the wrong family"));
            }
            tasks[index].founder = founder.flatten();
        }
        Ok(())
    }

    /// Whether `value` is one of the host's tasks in this graph.
    pub fn is_hosts_task(&self, value: Value) -> bool {
        let index = value.as_userdata().and_then(|it| self.objects.indices.get(&it));
        let is_hosts = |task: usize| self.objects.tasks[task].image.is_hosts;
        index.is_some_and(
            |&it| matches!(self.objects.all[it].sort, Sort::Task(task) if is_hosts(task)),
        )
    }

    pub(super) fn start_objects(&mut self) {
        let Objects { mut all, tasks, .. } = std::mem::take(&mut self.objects);
        if all.is_empty() {
            return;
        }
        saved::admit(self.vm, &tasks);
        let live = || tasks.iter().map(|it| it.task).filter(|task| task.is_live());
        let (new_tasks, rejoin) = (NewTasks(live().collect()), extensions(self.vm).rejoin);
        // One that is ready may have been called from a queue, and was at its front.
        let mut ready: Vec<_> = tasks.iter().filter(|it| it.task.state() == State::Ready).collect();
        ready.sort_by_key(|it| it.image.rank);
        ready.into_iter().for_each(|it| rejoin(self.vm, it.task));

        let rank = |it: &Object| {
            if let Sort::Class(class) = &it.sort { class.rank(it.userdata) } else { 0 }
        };
        all.sort_by_key(rank);
        for Object { userdata, sort, links, .. } in &all {
            match sort {
                Sort::Class(class) => class.start(self.vm, *userdata, links, &new_tasks),
                &Sort::Task(index) => {
                    saved::add_watchers(
                        self.vm,
                        &tasks[index],
                        links.iter().filter_map(|&it| new_tasks.get(it)),
                    );
                }
            }
        }
        live().for_each(|task| rejoin(self.vm, task));
        live().for_each(|task| saved::wake_if_idle(self.vm, task));
    }
}

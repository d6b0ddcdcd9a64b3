//! Writes what the host has defined as a LuaLS `---@meta` file.
//!
//! It reads the live globals, modules and classes, so defining things costs nothing extra.

use ciranda_vm::{self as vm, Kind, Value as Raw};

use crate::Cx;
use crate::host::argument::Signature;
use crate::host::class::ClassInfo;
use crate::host::function::Label;
use crate::values::convert::copying::is_name;

/// How many tables deep the fields of a global or a module are described.
const MAX_DEPTH: usize = 4;

/// The globals and modules that LuaLS knows already.
const STANDARD_NAMES: &str = "_G _VERSION assert collectgarbage coroutine debug dofile error \
    getmetatable io ipairs load loadfile math next os package pairs pcall print rawequal rawget \
    rawlen rawset require select setmetatable string table tonumber tostring type utf8 warn xpcall";

const BINARY_OPERATORS: &str = "add sub mul div mod pow idiv band bor bxor shl shr concat";
const UNARY_OPERATORS: &str = "unm bnot len";

/// What the host has said about a definition.
#[derive(Clone, Default)]
pub(crate) struct Note {
    parameters: Vec<String>,
    text: String,
}

struct Writer<'a> {
    cx: &'a Cx,
    out: String,
    /// The tables that are being described, outermost first.
    open: Vec<vm::Table>,
}

impl Writer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.out.extend([line.as_ref(), "\n"]);
    }

    /// The fields of a table that have strings as keys, in order of insertion.
    fn fields(&self, table: vm::Table) -> Vec<(String, Raw)> {
        let pairs = self.cx.vm_ref().pairs(table);
        pairs
            .filter_map(|(key, value)| {
                Some((str::from_utf8(key.as_str()?.as_bytes()).ok()?.into(), value))
            })
            .collect()
    }

    fn anchored_fields(&self, anchor: vm::Anchor) -> Vec<(String, Raw)> {
        self.cx
            .vm_ref()
            .anchored(anchor)
            .as_table()
            .map(|table| self.fields(table))
            .unwrap_or_default()
    }

    fn host_fields(&self, table: vm::Table) -> Vec<(String, Raw)> {
        let is_standard = |name: &str| STANDARD_NAMES.split(' ').any(|standard| standard == name);
        self.fields(table).into_iter().filter(|(name, _)| !is_standard(name)).collect()
    }

    fn note(&self, path: &str) -> Note {
        self.cx.state().notes.borrow().get(path).cloned().unwrap_or_default()
    }

    /// Starts a definition with the host's text for `path`.
    fn heading(&mut self, path: &str) {
        self.line("");
        self.note(path)
            .text
            .split(['\n', '\r'])
            .filter(|line| !line.is_empty())
            .for_each(|line| self.line(format!("---{line}")));
    }

    /// The signature of a host function.
    fn signature(&self, function: Raw) -> Option<Signature> {
        let describe = Label::read(function.as_function()?, |label| label.signature)?;
        let mut signature = Signature::default();
        describe(self.cx, &mut signature);
        Some(signature)
    }

    /// Annotates a function, and returns its list of parameters. `skip` is 1 for a method.
    fn annotate(&mut self, path: &str, function: Raw, skip: usize) -> String {
        let Some(Signature { parameters, results }) = self.signature(function) else {
            return "...".into();
        };
        let mut given = self.note(path).parameters.into_iter();
        let mut names = Vec::new();
        for (position, type_name) in (1..).zip(parameters.fixed.iter().skip(skip)) {
            let name = given
                .next()
                .filter(|name| is_name(name))
                .unwrap_or_else(|| format!("arg{position}"));
            self.line(format!("---@param {name} {type_name}"));
            names.push(name);
        }
        if let Some(type_name) = parameters.rest {
            self.line(format!("---@param ... {type_name}"));
            names.push("...".into());
        }
        results.fixed.iter().for_each(|type_name| self.line(format!("---@return {type_name}")));
        results.rest.iter().for_each(|type_name| self.line(format!("---@return {type_name} ...")));
        names.join(", ")
    }

    /// Describes `value`. `place` is the Lua expression for it, and `path` its name in notes.
    fn definition(&mut self, place: &str, path: &str, value: Raw) {
        self.heading(path);
        match value.kind() {
            Kind::Function(_) => {
                let parameters = self.annotate(path, value, 0);
                self.line(match place.contains('[') {
                    true => format!("{place} = function({parameters}) end"),
                    false => format!("function {place}({parameters}) end"),
                });
            }
            Kind::Table(table) => {
                self.line(format!("{place} = {{}}"));
                self.members(place, path, table);
            }
            _ => self.line(format!("---@type {}\n{place} = nil", self.type_of(value))),
        }
    }

    fn type_of(&self, value: Raw) -> String {
        match value.kind() {
            Kind::Int(_) => "integer".into(),
            _ => identifier(&self.cx.vm_ref().type_name(value), "."),
        }
    }

    fn members(&mut self, place: &str, path: &str, table: vm::Table) {
        if self.open.len() < MAX_DEPTH && !self.open.contains(&table) {
            self.open.push(table);
            for (name, value) in self.fields(table) {
                self.definition(&field(place, &name), &format!("{path}.{name}"), value);
            }
            self.open.pop();
        }
    }

    fn class(&mut self, class: &ClassInfo) {
        let local = format!("{}_methods", identifier(&class.name, ""));
        self.heading(&class.name);
        self.line(format!("---@class {}", identifier(&class.name, ".")));
        for (name, getter) in
            self.anchored_fields(class.getters).into_iter().filter(|(name, _)| is_name(name))
        {
            let type_name =
                self.signature(getter).and_then(|mut getter| getter.results.fixed.pop());
            let text = self.note(&format!("{}.{name}", class.name)).text.replace(['\n', '\r'], " ");
            self.line(
                format!("---@field {name} {} {text}", type_name.unwrap_or_default()).trim_end(),
            );
        }
        let (methods, constants): (Vec<_>, Vec<_>) =
            (self.anchored_fields(class.methods).into_iter())
                .filter(|(name, _)| is_name(name))
                .partition(|(_, member)| member.as_function().is_some());
        for (name, value) in constants {
            self.line(format!("---@field {name} {}", self.type_of(value)));
        }
        for (event, handler) in self.anchored_fields(class.metatable) {
            let is_among =
                |names: &str| names.split(' ').any(|name| event.strip_prefix("__") == Some(name));
            let Some(Signature { parameters, results }) = self.signature(handler) else { continue };
            let operand = match parameters.fixed.get(1) {
                Some(operand) if is_among(BINARY_OPERATORS) => format!("({operand})"),
                _ if is_among(UNARY_OPERATORS) => String::new(),
                _ => continue,
            };
            let result = results.fixed.first().map_or("nil", String::as_str);
            self.line(format!("---@operator {}{operand}: {result}", &event[2..]));
        }
        self.line(format!("local {local} = {{}}"));
        for (name, method) in methods {
            let path = format!("{}:{name}", class.name);
            self.heading(&path);
            let parameters = self.annotate(&path, method, 1);
            self.line(format!("function {local}:{name}({parameters}) end"));
        }
    }
}

/// `text` with `_` for whatever cannot be in a name, other than the characters of `also`.
fn identifier(text: &str, also: &str) -> String {
    text.replace(|letter: char| !letter.is_ascii_alphanumeric() && !also.contains(letter), "_")
}

fn field(table: &str, name: &str) -> String {
    match is_name(name) {
        true => format!("{table}.{name}"),
        false => format!("{table}[\"{}\"]", name.as_bytes().escape_ascii()),
    }
}

impl Cx {
    /// Adds a description, and names for a function's parameters, to [`Cx::definitions`].
    ///
    /// `path` is the name of a global, `table.field`, `module.field`, a class, `Class.field` or
    /// `Class:method`.
    pub fn document(&mut self, path: &str, parameters: &[&str], text: &str) {
        let parameters = parameters.iter().map(ToString::to_string).collect();
        self.state().notes.borrow_mut().insert(path.into(), Note { parameters, text: text.into() });
    }

    /// The classes, and the globals that are not Lua's own, as a `---@meta` file for the
    /// Lua language server. Call it before scripts have added globals of theirs.
    ///
    /// ```
    /// # use ciranda::{Cx, Lua};
    /// let mut lua = Lua::new()?;
    /// lua.define("heal", |_: &mut Cx, _who: &str, _points: Option<i64>| Ok(true))?;
    /// lua.document("heal", &["who", "points"], "Restores health.");
    /// assert_eq!(lua.definitions(), "\
    /// ---@meta
    ///
    /// ---Restores health.
    /// ---@param who string
    /// ---@param points integer?
    /// ---@return boolean
    /// function heal(who, points) end
    /// ");
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn definitions(&self) -> String {
        let globals = self.vm_ref().globals();
        let mut writer = Writer { cx: self, out: "---@meta\n".into(), open: vec![globals] };
        let mut classes: Vec<ClassInfo> = self.state().classes.borrow().values().cloned().collect();
        classes.sort_by(|a, b| a.name.cmp(&b.name));
        classes.iter().for_each(|class| writer.class(class));
        for (name, value) in writer.host_fields(globals) {
            let place = if is_name(&name) { name.clone() } else { field("_G", &name) };
            writer.definition(&place, &name, value);
        }
        writer.out
    }

    /// The `---@meta` file for a table that [`Cx::module`] has registered, if there is one.
    pub fn module_definitions(&self, name: &str) -> Option<String> {
        let vm = self.vm_ref();
        let module = vm.raw_get_field(vm.loaded(), name).as_table()?;
        let out = format!("---@meta {}\n", identifier(name, ".-"));
        let mut writer = Writer { cx: self, out, open: vec![vm.globals()] };
        writer.heading(name);
        writer.line("local module = {}");
        writer.members("module", name, module);
        writer.line("\nreturn module");
        Some(writer.out)
    }
}

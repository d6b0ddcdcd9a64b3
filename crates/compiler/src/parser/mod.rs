//! Tokens to a syntax tree, by recursive descent. This file owns the flow of tokens.
//!
//! 1. The first failure is kept, and from then on every token is `Eof`. So parsing functions return
//!    no `Result`: they unwind by themselves, and what they build is thrown away.
//! 2. Every cycle of calls passes through [`Parser::enter`]. Functions on such a cycle leave the
//!    building of nodes and messages to others, to keep their frames small in a debug build.

mod constructor;
mod expression;
mod fold;
mod function;
mod labels;
mod packing;
mod repl;
mod scope;
mod statement;

use std::sync::Arc;

use ciranda_bytecode::Prototype;
use ciranda_lexer::{Lexer, Name, Names, Token};

use self::function::Function;
use self::labels::{PendingGoto, VisibleLabel};
use self::packing::Backoff;
use self::scope::{Binding, Scope, Variable};
use crate::error::Failure;
use crate::generator::Workspace;
use crate::limits::{MAX_NESTING, MAX_SOURCE_BYTES};
use crate::strings::Strings;
use crate::tree::{Literal, Position, Tree, held_by};
use crate::{Monitor, Options, ReplLocal};

/// How much source is read between two calls of the monitor.
const MONITOR_INTERVAL_BYTES: usize = 8 << 10;

/// A compilation that has held more than this leaves nothing for the next.
const MAX_KEPT_BYTES: usize = 48 << 10;

/// What one compilation leaves for the next: its buffers, and the names and strings that it has met.
pub struct Leftovers {
    names: Names,
    known: KnownNames,
    strings: Strings,
    tree: Tree,
    workspace: Workspace,
    bindings: Vec<Binding>,
    variables: Vec<Variable>,
    scopes: Vec<Scope>,
}

impl Leftovers {
    fn new() -> Self {
        let mut names = Names::default();
        let [env, this, for_state, loop_exit] =
            ["_ENV", "self", "(for state)", "break"].map(|text| names.intern(text));
        Self {
            names,
            known: KnownNames { env, this, for_state, loop_exit },
            strings: Strings::default(),
            tree: Tree::default(),
            workspace: Workspace::default(),
            bindings: Vec::new(),
            variables: Vec::new(),
            scopes: Vec::new(),
        }
    }
}

/// Compiles a chunk. It starts from what is in `leftovers`, and puts there what it can leave.
pub fn parse_chunk(
    source: &[u8],
    options: Options<'_>,
    leftovers: &mut Option<Leftovers>,
) -> Result<Arc<Prototype>, Failure> {
    if source.len() > MAX_SOURCE_BYTES {
        let problem = format!("source is too long (limit is {MAX_SOURCE_BYTES} bytes)");
        return Err(Failure::Plain(problem, Position { line: 1, offset: 0 }));
    }
    let mut parser =
        Parser::new(source, options.monitor, leftovers.get_or_insert_with(Leftovers::new));
    parser.may_pack = !options.keeps_every_line;
    let main = parser.main_function(options.repl_locals.as_deref().map(Vec::as_slice));
    let (failure, exported) = (parser.failure.take(), parser.exported.take());
    let is_reusable = parser.reset(failure.is_some());
    drop(parser);
    if !is_reusable {
        *leftovers = None;
    }
    if let Some(failure) = failure {
        return Err(failure);
    }
    if let (Some(locals), Some(exported)) = (options.repl_locals, exported) {
        locals.extend(exported);
    }
    Ok(Arc::new(main))
}

/// A token with its value.
#[derive(Clone, Copy)]
struct Lexeme {
    token: Token,
    /// Meaningful for a name.
    name: Name,
    /// Meaningful for a numeral or a string.
    literal: Literal,
    end: Position,
}

/// Names that the parser itself declares or looks up.
#[derive(Clone, Copy)]
struct KnownNames {
    env: Name,
    this: Name,
    for_state: Name,
    /// A `break` is a `goto` to this label, which no source can spell.
    loop_exit: Name,
}

struct Parser<'a, 'm> {
    lexer: Lexer<'a>,
    current: Lexeme,
    lookahead: Option<Lexeme>,
    /// The end of the last token consumed.
    previous_end: Position,
    /// The line that code belongs to now. After a lookahead it is the next token's, as in the reference.
    last_line: u32,
    nesting: u32,
    failure: Option<Failure>,
    monitor: Option<Monitor<'m>>,
    next_monitor_offset: usize,
    may_pack: bool,
    backoff: Backoff,

    names: &'a mut Names,
    known: KnownNames,
    strings: &'a mut Strings,
    tree: &'a mut Tree,
    workspace: &'a mut Workspace,

    /// What each name means here, by [`Name::index`].
    bindings: &'a mut Vec<Binding>,
    variables: &'a mut Vec<Variable>,
    scopes: &'a mut Vec<Scope>,
    labels: Vec<VisibleLabel>,
    gotos: Vec<PendingGoto>,
    /// The names and lines of consecutive labels that have been read but not yet defined.
    label_run: Vec<(Name, u32)>,
    /// The innermost function, and those round it from the outside in.
    function: Function,
    enclosing: Vec<Function>,
    /// In a REPL entry, its top-level locals so far.
    exported: Option<Vec<ReplLocal>>,
}

impl<'a, 'm> Parser<'a, 'm> {
    fn new(source: &'a [u8], monitor: Option<Monitor<'m>>, leftovers: &'a mut Leftovers) -> Self {
        let Leftovers { names, known, strings, tree, workspace, bindings, variables, scopes } =
            leftovers;
        let start = Position { line: 1, offset: 0 };
        Self {
            lexer: Lexer::new(source),
            current: Lexeme {
                token: Token::Eof,
                name: known.env,
                literal: Literal::Nil,
                end: start,
            },
            lookahead: None,
            previous_end: start,
            last_line: 1,
            nesting: 0,
            failure: None,
            monitor,
            next_monitor_offset: MONITOR_INTERVAL_BYTES,
            may_pack: true,
            backoff: Backoff::default(),
            names,
            known: *known,
            strings,
            function: Function::new(0, tree.mark(), 0, 0),
            tree,
            workspace,
            bindings,
            variables,
            scopes,
            labels: Vec::new(),
            gotos: Vec::new(),
            label_run: Vec::new(),
            enclosing: Vec::new(),
            exported: None,
        }
    }

    /// Gets the buffers ready for another chunk, and returns whether they are fit to be kept.
    fn reset(&mut self, has_failed: bool) -> bool {
        if !self.workspace.reset() || self.bytes() + self.workspace.bytes() > MAX_KEPT_BYTES {
            return false;
        }
        if has_failed {
            // Jumps may be unresolved, and a function half generated.
            self.bindings.clear();
            *self.workspace = Workspace::default();
        } else {
            // Every scope has been closed, so only the variables from outside the chunk are bound.
            self.variables.iter().for_each(|it| self.bindings[it.name.index()].variable = None);
        }
        self.tree.clear();
        self.variables.clear();
        self.scopes.clear();
        true
    }

    /// The point up to which the source has been consumed.
    fn position(&self) -> Position {
        Position { line: self.last_line, offset: self.previous_end.offset }
    }

    /// The line that the lexer has reached.
    fn line(&self) -> u32 {
        self.lexer.line()
    }

    fn advance(&mut self) {
        self.previous_end = self.current.end;
        self.last_line = self.line();
        match self.lookahead.take() {
            Some(lexeme) => self.current = lexeme,
            None => self.read(),
        }
    }

    /// The token after the current one.
    fn peek(&mut self) -> Token {
        let current = self.current;
        self.read();
        let next = self.current;
        if self.failure.is_none() {
            (self.current, self.lookahead) = (current, Some(next));
        }
        next.token
    }

    /// Replaces the current token by the lexer's next.
    #[inline]
    fn read(&mut self) {
        while self.failure.is_none() {
            let token = match self.lexer.next_token() {
                Ok(token) => token,
                Err(error) => return self.fail(Failure::Lexical(error)),
            };
            let offset = self.lexer.span().end;
            self.current.token = token;
            self.current.end = Position { line: self.lexer.line(), offset: offset as u32 };
            match token {
                Token::Name => self.current.name = self.lexer.name(self.names),
                Token::Number => self.current.literal = self.lexer.number().into(),
                Token::String => {
                    self.current.literal = Literal::Str(self.strings.intern(self.lexer.string()))
                }
                _ => {}
            }
            if offset >= self.next_monitor_offset {
                self.consult_monitor(offset);
            }
            if token != Token::Comment {
                return;
            }
        }
    }

    #[cold]
    fn consult_monitor(&mut self, offset: usize) {
        self.next_monitor_offset = offset + MONITOR_INTERVAL_BYTES;
        let bytes = self.bytes() + self.workspace.bytes();
        if self.monitor.as_mut().is_some_and(|monitor| !monitor(bytes)) {
            self.fail(Failure::Stopped);
        }
    }

    /// An estimate of the heap bytes held outside the generator's workspace.
    fn bytes(&self) -> usize {
        let text = self.lexer.bytes() + self.names.bytes() + self.strings.bytes();
        let scopes = held_by(self.bindings) + held_by(self.variables);
        let jumps = held_by(&self.labels) + held_by(&self.gotos) + held_by(&self.label_run);
        text + scopes + jumps + self.tree.bytes()
    }

    fn at(&self, token: Token) -> bool {
        self.current.token == token
    }

    fn accept(&mut self, token: Token) -> bool {
        let found = self.at(token);
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, token: Token) {
        if !self.accept(token) {
            self.fail_expecting(token, token, self.line());
        }
    }

    /// Expects `closer` for the `opener` that stood on `line`.
    fn expect_closing(&mut self, closer: Token, opener: Token, line: u32) {
        if !self.accept(closer) {
            self.fail_expecting(closer, opener, line);
        }
    }

    fn expect_name(&mut self) -> Name {
        let name = self.current.name;
        if !self.accept(Token::Name) {
            self.fail_near("<name> expected");
        }
        name
    }

    /// Goes one level deeper. The caller takes it off `nesting` again.
    fn enter(&mut self) {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            self.fail_plain(format!(
                "C stack overflow (more than {MAX_NESTING} nested syntax levels)"
            ));
        }
    }

    #[cold]
    fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
        self.current.token = Token::Eof;
        self.lookahead = None;
    }

    #[cold]
    fn fail_near(&mut self, problem: &str) {
        self.fail(Failure::Near(problem.to_owned(), self.previous_end));
    }

    #[cold]
    fn fail_plain(&mut self, problem: String) {
        self.fail(Failure::Plain(problem, self.previous_end));
    }

    #[cold]
    fn fail_expecting(&mut self, token: Token, opener: Token, opener_line: u32) {
        let [token, opener] = [token, opener].map(|token| token.spelling().unwrap_or_default());
        if opener_line == self.line() {
            self.fail_near(&format!("'{token}' expected"));
        } else {
            self.fail_near(&format!(
                "'{token}' expected (to close '{opener}' at line {opener_line})"
            ));
        }
    }

    /// Reports that the function defined on `line` has more than `limit` of `what`.
    #[cold]
    fn fail_limit(&mut self, what: &str, limit: usize, line: u32) {
        let function =
            if line == 0 { "main function".to_owned() } else { format!("function at line {line}") };
        self.fail_near(&format!("too many {what} (limit is {limit}) in {function}"));
    }
}

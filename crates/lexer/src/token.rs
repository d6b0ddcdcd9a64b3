//! The kinds of token, listed once with their spellings.

use logos::Logos;

macro_rules! tokens {
    (keywords { $($word:tt $keyword:ident,)* } symbols { $($sign:tt $symbol:ident,)* }) => {
        /// A kind of token.
        ///
        /// For numerals, strings and comments the pattern matches only the opening, and
        /// [`Lexer`](crate::Lexer) reads the rest. The extras hold the current line.
        #[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
        #[logos(utf8 = false, extras = u32)]
        #[logos(skip r"[ \t\x0B\x0C]+")]
        #[logos(skip(r"(\n\r?|\r\n?)[ \t]*", callback = |lexer| lexer.extras += 1))]
        pub enum Token {
            $(#[doc = concat!("`", $word, "`")] #[token($word)] $keyword,)*
            $(#[doc = concat!("`", $sign, "`")] #[token($sign)] $symbol,)*
            /// An identifier.
            #[regex("[A-Za-z_][A-Za-z0-9_]*")]
            Name,
            /// A numeral.
            #[regex(r"\.?[0-9]")]
            Number,
            /// A string in quotes or in long brackets.
            #[regex(r#"["']|\[=+\[?|\[\["#)]
            String,
            /// A short or long comment.
            #[token("--")]
            Comment,
            /// A byte that starts no token.
            Unknown,
            /// The end of the source.
            Eof,
        }

        impl Token {
            /// The text of a keyword or symbol.
            pub fn spelling(self) -> Option<&'static str> {
                match self {
                    $(Self::$keyword => Some($word),)*
                    $(Self::$symbol => Some($sign),)*
                    _ => None,
                }
            }

            /// Whether this is a reserved word.
            pub fn is_keyword(self) -> bool {
                matches!(self, $(Self::$keyword)|*)
            }
        }
    };
}

tokens! {
    keywords {
        "and" And,
        "break" Break,
        "do" Do,
        "else" Else,
        "elseif" Elseif,
        "end" End,
        "false" False,
        "for" For,
        "function" Function,
        "goto" Goto,
        "if" If,
        "in" In,
        "local" Local,
        "nil" Nil,
        "not" Not,
        "or" Or,
        "repeat" Repeat,
        "return" Return,
        "then" Then,
        "true" True,
        "until" Until,
        "while" While,
    }
    symbols {
        "+" Plus,
        "-" Minus,
        "*" Star,
        "/" Slash,
        "//" DoubleSlash,
        "%" Percent,
        "^" Caret,
        "#" Hash,
        "&" Ampersand,
        "~" Tilde,
        "|" Pipe,
        "<<" ShiftLeft,
        ">>" ShiftRight,
        "==" Equal,
        "~=" NotEqual,
        "<=" LessEqual,
        ">=" GreaterEqual,
        "<" Less,
        ">" Greater,
        "=" Assign,
        "(" OpenParen,
        ")" CloseParen,
        "{" OpenBrace,
        "}" CloseBrace,
        "[" OpenBracket,
        "]" CloseBracket,
        "::" DoubleColon,
        ";" Semicolon,
        ":" Colon,
        "," Comma,
        "." Dot,
        ".." Concat,
        "..." Ellipsis,
    }
}

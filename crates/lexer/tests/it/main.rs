//! Tokens, their values and their lines. The compiler's tests cover the wording of errors.

use ciranda_lexer::{Lexer, Names, Token, tokens};
use ciranda_number::Number;

fn string(source: &[u8]) -> Vec<u8> {
    let mut lexer = Lexer::new(source);
    assert_eq!(lexer.next_token(), Ok(Token::String));
    assert_eq!(lexer.span(), 0..source.len());
    lexer.string().to_vec()
}

fn pieces(source: &str) -> Vec<(Token, &str)> {
    tokens(source.as_bytes()).map(|(token, span)| (token, &source[span])).collect()
}

#[test]
fn escapes_are_decoded() {
    assert_eq!(string(br#""a\a\b\f\n\r\t\v\\\"\'z""#), b"a\x07\x08\x0C\n\r\t\x0B\\\"'z");
    assert_eq!(string(br"'\0\65\0651\x4a\xFF'"), b"\0AA1J\xFF");
    assert_eq!(string(b"'a\\z \r\n\t b\\\r\nc'"), b"ab\nc");
    assert_eq!(string(b"'\\z  \xFF'"), b"\xFF");
}

#[test]
fn unicode_escapes_go_up_to_six_bytes() {
    for character in
        ['\0', '\x7F', '\u{80}', '\u{7FF}', '\u{800}', '\u{FFFF}', '\u{10000}', '\u{10FFFF}']
    {
        assert_eq!(
            string(format!("'{}'", character.escape_unicode()).as_bytes()),
            character.to_string().as_bytes()
        );
    }
    assert_eq!(string(br"'\u{200000}'"), b"\xF8\x88\x80\x80\x80");
    assert_eq!(string(br"'\u{007FFFFFFF}'"), b"\xFD\xBF\xBF\xBF\xBF\xBF");
}

#[test]
fn long_strings_drop_a_first_line_break_and_normalise_the_others() {
    assert_eq!(string(b"[[\n\na\\n]]"), b"\na\\n");
    assert_eq!(string(b"[==[\r\na\n\rb\r\rc]]]=]]==]"), b"a\nb\n\nc]]]=]");
}

#[test]
fn numerals_have_values() {
    let cases = [
        ("3", Number::Int(3)),
        ("0xe", Number::Int(14)),
        (".5e+1", Number::Float(5.0)),
        ("0x1p-1", Number::Float(0.5)),
    ];
    for (numeral, value) in cases {
        let source = format!("{numeral}+1");
        let mut lexer = Lexer::new(source.as_bytes());
        assert_eq!(lexer.next_token(), Ok(Token::Number));
        assert_eq!((lexer.number(), lexer.span()), (value, 0..numeral.len()));
    }
}

#[test]
fn each_kind_of_line_break_counts_once() {
    let mut lexer = Lexer::new(b"a\nb\r\nc\n\rd\re\n\nf --[[\r\n]] '\\\n' --x\r");
    let lines = [(); 9].map(|()| lexer.next_token().map(|_| lexer.line()).unwrap());
    assert_eq!(lines, [1, 2, 3, 4, 5, 7, 8, 9, 9]);
    assert_eq!((lexer.next_token(), lexer.line()), (Ok(Token::Eof), 10));
}

#[test]
fn the_longest_token_wins() {
    let kinds: Vec<_> =
        pieces("end ends ....<<=~=[ [ --[=x").into_iter().map(|(token, _)| token).collect();
    use Token::*;
    assert_eq!(
        kinds,
        [End, Name, Ellipsis, Dot, ShiftLeft, Assign, NotEqual, OpenBracket, OpenBracket, Comment]
    );
}

#[test]
fn colouring_carries_on_after_errors() {
    use Token::*;
    assert_eq!(
        pieces("if 'a\\qb' 3x ! \"open\n-- note\n[[never"),
        [
            (If, "if"),
            (String, "'a\\qb'"),
            (Number, "3x"),
            (Unknown, "!"),
            (String, "\"open"),
            (Comment, "-- note"),
            (String, "[[never")
        ]
    );
}

#[test]
fn a_name_is_the_same_wherever_it_stands() {
    let words: Vec<_> =
        (0..1000).map(|index| format!("{}{index}", "n".repeat(1 + index % 20))).collect();
    let source = [words.join(" "), words.join("+")].join(" ");
    let (mut lexer, mut names) = (Lexer::new(source.as_bytes()), Names::default());
    for word in words.iter().chain(&words) {
        while lexer.next_token() == Ok(Token::Plus) {}
        assert_eq!(lexer.name(&mut names), names.intern(word));
    }
}

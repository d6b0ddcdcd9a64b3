//! Buffered output arrives whole, in order and in time.

use crate::Folder;

const MANY_LINES: &str = "for i = 1, 100 do print(i) end";

#[test]
fn exit_loses_nothing() {
    let script =
        format!("{MANY_LINES} io.write 'end' file = io.open('out', 'w'):write 'kept' os.exit(7)");
    let folder = Folder::new().with("s.lua", script);
    let outcome = folder.run("ciranda s.lua");
    assert!(outcome.status == 7 && outcome.stdout.ends_with("99\n100\nend"), "{outcome:?}");
    folder.prints("cat out", "kept");
}

#[test]
fn exit_can_close_the_state() {
    let script = "
        keep = setmetatable({}, {__gc = function () print 'gc' end})
        local guard <close> = setmetatable({}, {__close = function (_, err) print('close', err) end})
        os.exit(true, ... == 'close')";
    let folder = Folder::new().with("s.lua", script);
    folder.prints("ciranda s.lua close", "close\tnil\ngc\n");
    folder.prints("ciranda s.lua", "");
}

#[test]
fn output_keeps_its_order_with_errors_and_children() {
    let script = format!(
        "{MANY_LINES} print 'a' io.stderr:write 'b\\n' print 'c' os.execute 'echo d' print 'e' error('f', 0)"
    );
    Folder::new()
        .with("s.lua", script)
        .prints("ciranda s.lua 2>&1 | sed -n 101,106p", "a\nb\nc\nd\ne\nciranda: f\n");
}

#[test]
fn a_printed_line_arrives_while_the_script_is_busy() {
    // The script goes on only once its reader has seen the last line.
    let script = format!("{MANY_LINES} repeat until os.remove 'seen' print 'done'");
    let reader =
        "while read -r line; do case $line in 100) touch seen;; done) echo done;; esac; done";
    Folder::new()
        .with("s.lua", script)
        .prints(&format!("ciranda --timeout 30 s.lua | {reader}"), "done\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for (command, first_line) in [
        ("ciranda -e 'while true do print \"y\" end'", "y"),
        ("ciranda -e 'while true do io.write \"y\\n\" end'", "y"),
        ("ciranda -e 'while true do io.stderr:write \"y\\n\" end'", "y"),
        ("ciranda -W -e 'while true do warn \"y\" end'", "Lua warning: y"),
        ("yes 'x = 1' | ciranda -i", "Lua 5.4"),
    ] {
        let width = first_line.len();
        let line = format!("({command} 2>&1; echo $? > status) | head -c {width}; cat status");
        Folder::new().prints(&line, &format!("{first_line}141\n"));
    }
}

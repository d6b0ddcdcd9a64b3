//! What the standard library takes from the process: its input, its time zone and its limits.

use crate::Folder;

#[test]
fn the_rest_of_a_seekable_input_is_left_for_the_next_process() {
    let folder = Folder::new().with("input", "one\ntwo\nthree\n");
    for ending in ["", "os.exit()", "os.exit(0, true)"] {
        let line = format!("(ciranda -e 'print(io.read():upper()) {ending}'; cat) < input");
        folder.prints(&line, "ONE\ntwo\nthree\n");
    }
}

#[test]
fn a_time_zone_may_lack_its_dates_or_be_only_a_name() {
    let folder = Folder::new().with(
        "s.lua",
        "print(os.date('%H %Z', 1720000000), os.date('%H %Z', 1700000000),
          os.time { year = 2024, month = 7, day = 3, hour = 11 })",
    );
    folder.prints("TZ=CET-1CEST ciranda s.lua", "11 CEST\t23 CET\t1719997200\n");
    folder.prints("TZ=AAA3BBB2 ciranda s.lua", "07 BBB\t19 AAA\t1720011600\n");
    folder.prints("TZ=XYZ/Bar ciranda s.lua", "09 XYZ\t22 XYZ\t1720004400\n");
}

#[test]
fn loading_that_runs_out_of_memory_returns_the_message() {
    let script = "
        local line = 'x = f(x, 1) '
        print(load(line:rep(1e5)))
        print(load(function() return line:rep(1e3) end))
        print(loadfile 'large.lua')
        print(load(line:rep(10)) ~= nil)";
    let folder =
        Folder::new().with("s.lua", script).with("large.lua", "x = f(x, 1) ".repeat(100_000));
    let expected = "nil\tnot enough memory\n".repeat(3) + "true\n";
    folder.prints("ciranda --max-memory 4M s.lua", &expected);
}

#[test]
fn closing_a_pipe_reports_what_its_reader_never_got() {
    let script = "
        local pipe = io.popen('exec <&-; touch gone', 'w')
        repeat until os.remove 'gone'
        print(pipe:write('lost'):close())";
    Folder::new().with("s.lua", script).prints("ciranda s.lua", "nil\tBroken pipe\t32\n");
}

#[test]
fn a_data_file_takes_little_more_memory_than_its_tables() {
    let record =
        |n| format!("{{ id = {n}, name = 'item{n}', at = {{ {n}.5, -{n} }}, ok = true }},\n");
    let source = format!("return {{\n{}}}", (0..16_000).map(record).collect::<String>());
    assert!(source.len() > 1 << 20);
    let folder = Folder::new().with("data.lua", source);
    for loading in ["dofile \"data.lua\"", "assert(load(io.open(\"data.lua\"):read \"a\"))()"] {
        folder.prints(&format!("ciranda --max-memory 7M -e 'print(#{loading})'"), "16000\n");
    }
}

#[test]
fn the_file_of_a_zone_is_read_on_a_small_stack() {
    let line = "ulimit -s 256; TZ=Europe/Berlin ciranda -e 'print(os.date(\"%Y\", 1720000000))'";
    Folder::new().prints(line, "2024\n");
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn an_error_from_closing_a_file_is_returned() {
    // As a network's file system may, it reports at the end that 4,321 bytes were lost.
    let system = "#include <errno.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int close(int file) {
            int is_lost = lseek(file, 0, SEEK_CUR) == 4321, status = syscall(SYS_close, file);
            return is_lost ? (errno = EIO, -1) : status;
        }";
    let script = "for _, open in ipairs { io.open, require('ciranda.fs').open } do
          print(open('out', 'w'):write(('x'):rep(4321)):close())
        end";
    let line = "cc -shared -fPIC close.c -o close.so && LD_PRELOAD=./close.so ciranda s.lua";
    let folder = Folder::new().with("close.c", system).with("s.lua", script);
    folder.prints(line, &"nil\tInput/output error\t5\n".repeat(2));
}

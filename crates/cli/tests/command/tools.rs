//! `--profile`, `--coverage` and their kin. The tests of `--dap` are in `editors/`.

use crate::Folder;

const LIBRARY: &str = "return function(n)\n  if n > 0 then\n    return n\n  end\n  return 0\nend\n";

fn project() -> Folder {
    Folder::new().with("lib.lua", LIBRARY).with("main.lua", "require 'lib'(1)\nload(...)()\n")
}

#[test]
fn coverage_is_written_however_the_script_ends() {
    let endings = ["", "error()", "os.exit(true)", "os.exit(2, true)", "while true do end"];
    for (ending, status) in endings.into_iter().zip([0, 1, 0, 2, 1]) {
        let folder = project().with("out.info", "DA:1,1\n".repeat(100));
        let timeout = if ending.starts_with("while") { "--timeout 3" } else { "" };
        let outcome =
            folder.run(&format!("ciranda {timeout} --coverage out.info main.lua '{ending}'"));
        assert_eq!(outcome.status, status, "{outcome:?}");
        folder.prints(
            "grep DA:[0-9]*,[0-9] out.info | xargs",
            "DA:2,1 DA:3,1 DA:5,0 DA:1,1 DA:2,1\n",
        );
    }
}

#[test]
#[ignore = "needs lcov; .ci/debugger runs it"]
fn genhtml_reads_the_coverage() {
    let line = "ciranda --coverage out.info main.lua 'load(\"x = 1\", \"@absent.lua\")()' \
        && genhtml out.info --output-directory html";
    let outcome = project().run(line);
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
    assert!(outcome.stdout.contains("(4 of 5 lines)"), "{outcome:?}");
    assert!(outcome.stdout.contains("(1 of 1 function"), "{outcome:?}");
}

#[test]
fn the_extension_chooses_the_format_of_a_profile() {
    let folder = Folder::new().with("main.lua", "local text = ('x'):rep(1e6) os.exit()");
    let options = "--profile a.svg --profile-memory a.json --heap-summary heap.txt";
    folder.prints(
        &format!("ciranda {options} main.lua && tail -c 7 a.svg | grep -o '</svg>'"),
        "</svg>\n",
    );
    folder.prints("grep -o '\"unit\":\"bytes\"' a.json", "\"unit\":\"bytes\"\n");
    folder.prints("sed -n 3p heap.txt | grep -o '[a-z]*$'", "string\n");
    let folded = "ciranda --profile-memory a.txt main.lua && head -n 1 a.txt | tr -d 0-9";
    folder.prints(folded, "main chunk (main.lua);main.lua:;string.rep \n");
}

#[test]
fn a_wrong_file_is_refused_before_anything_is_lost() {
    let folder = Folder::new().with("main.lua", "print 'ran'");
    folder.fails("ciranda --profile main.lua", "'--profile' needs a file to write, not the script");
    let outcome =
        folder.fails("ciranda --coverage no/a.info main.lua", "cannot start: no/a.info: ");
    assert_eq!(outcome.stdout, "");
    folder.fails("ciranda --dap main.lua", "with '--dap', the editor says what to run");
    folder.prints("ciranda main.lua", "ran\n");

    let folder = folder.with("runner", "#!/usr/bin/env lua\nprint 'ran'");
    folder.fails("ciranda --coverage runner main.lua", "'--coverage' needs a file to write");
    folder.fails(
        "ciranda --coverage a --profile ./a runner",
        "cannot start: ./a: two options name this file",
    );
    folder.prints("ciranda runner", "ran\n");
}

#[test]
fn a_report_on_standard_output_follows_what_is_there() {
    let folder = Folder::new().with("main.lua", "print 'ran'").with("log", "earlier\n");
    let line = "ciranda --coverage /dev/stdout main.lua >> log && sed -n '1,2p;$p' log";
    folder.prints(line, "earlier\nran\nend_of_record\n");
}

#[test]
fn a_heap_summary_names_the_holder_of_one_large_object() {
    let source = "local data = ('x'):rep(1e7) for i = 1, 1e4 do local _ = {} end return #data";
    let line = "ciranda --heap-summary heap.txt main.lua && grep -o 'local data' heap.txt";
    Folder::new().with("main.lua", source).prints(line, "local data\n");
}

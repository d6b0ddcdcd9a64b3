//! A program does the same after it has been dumped and loaded again.

use std::sync::mpsc;

use ciranda::Lua;
use ciranda_testkit::differential;
use proptest::prelude::*;

/// Makes the `load` of the generated programs' driver go through a binary chunk.
const THROUGH_A_DUMP: &str = r#"
    local load_text = load
    function load(source, name, _, globals)
      loads = (loads or 0) + 1
      return load_text(string.dump(assert(load_text(source, name))), name, "b", globals)
    end
"#;

/// What the program of `seed` prints after `prelude`, and the global `loads` at its end.
fn transcript(seed: u32, prelude: &str) -> (String, Option<u32>) {
    let (sender, output) = mpsc::channel();
    let builder = Lua::builder().output(move |text| sender.send(text.to_vec()).unwrap());
    let mut lua = builder.build().unwrap();
    lua.eval::<()>(prelude).unwrap();
    lua.eval::<()>(differential::script(seed.into()..u64::from(seed) + 1)).unwrap();
    let output: Vec<u8> = output.try_iter().flatten().collect();
    (output.escape_ascii().to_string(), lua.get("loads").unwrap())
}

proptest! {
    #![proptest_config(crate::seeded(32))]

    #[test]
    fn a_dumped_program_does_the_same(seed: u32) {
        prop_assert_eq!(transcript(seed, THROUGH_A_DUMP), (transcript(seed, "").0, Some(1)));
    }
}

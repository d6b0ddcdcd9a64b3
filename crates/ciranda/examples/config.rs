//! Lua as a configuration language: typed with serde, in both directions.

use std::collections::BTreeMap;

use ciranda::{Libs, Lua, Result, Serde};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    name: String,
    servers: Vec<Server>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Server {
    port: u16,
    retry: Option<Retry>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Retry {
    Never,
    Backoff { seconds: f64 },
}

const CONFIGS: &[&str] = &[
    r#"
        local config = defaults
        for n = 1, 2 do
            config.servers[n] = { port = 8000 + n, retry = { backoff = { seconds = n / 2 } } }
        end
        config.servers[2].retry = "never"
        return config
    "#,
    "return { name = 'typo', servers = { { port = 80 }, { port = 80000 } } }",
    "return { name = 'missing', servers = { { retry = 'never' } } }",
    "local config = { name = 'cycle' }; config.servers = { config }; return config",
];

pub(crate) fn main() -> Result<()> {
    let mut lua =
        Lua::builder().libs(Libs::Safe).memory_limit(1 << 20).fuel_limit(100_000).build()?;
    let labels = BTreeMap::from([("tier".into(), "web".into())]);
    lua.set("defaults", Serde(Config { name: "shop".into(), servers: Vec::new(), labels }))?;

    for source in CONFIGS {
        match lua.load("config.lua", source)?.call::<Serde<Config>>(&mut lua, ()) {
            Ok(Serde(config)) => println!("{config:?}"),
            Err(error) => println!("{error}"),
        }
    }
    Ok(())
}

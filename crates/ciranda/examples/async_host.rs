//! 10,000 scripts at once in one state on tokio. Each waits in the middle of its own generator.

use std::sync::Arc;
use std::time::Duration;

use ciranda::{Lua, Result};
use tokio::sync::Barrier;

const SCRIPTS: usize = 10_000;

const HANDLER: &str = r#"
    local user = ...
    local function pages()
        return coroutine.wrap(function()
            for page = 1, 3 do
                coroutine.yield(fetch(user, page)) -- suspends the task, not this generator
            end
        end)
    end
    gather()
    local bytes = 0
    for text in pages() do bytes = bytes + #text end
    return bytes
"#;

#[tokio::main]
pub(crate) async fn main() -> Result<()> {
    let mut lua = Lua::new()?;
    // These scripts share no data, so a busy one may be put aside for the others.
    lua.set_interleaving(true);
    lua.define_async("fetch", |_, (user, page): (u32, u32)| async move {
        tokio::time::sleep(Duration::from_millis(10)).await;
        Ok(format!("page {page} of user {user:05}"))
    })?;
    // No script gets past this until all of them have reached it.
    let everyone = Arc::new(Barrier::new(SCRIPTS));
    lua.define_async("gather", move |_, ()| {
        let everyone = everyone.clone();
        async move { Ok(everyone.wait().await.is_leader()) }
    })?;
    let handler = lua.load("handler.lua", HANDLER)?;
    let endless = lua.load("endless.lua", "while true do end")?;

    // The driver takes the state to a tokio task of its own. Anyone can start calls through the remote.
    let remote = lua.remote();
    let driver = tokio::spawn(async move { lua.run(std::future::pending::<()>()).await });

    let hog = remote.call::<()>(&endless, ());
    let calls: Vec<_> = (0..SCRIPTS).map(|user| remote.call::<usize>(&handler, user)).collect();
    let mut bytes = 0;
    for call in calls {
        bytes += call.await?;
    }
    println!("{SCRIPTS} scripts fetched {bytes} bytes, beside one that never stops");

    driver.abort();
    println!("with the state gone, that one ends too: {}", hog.await.unwrap_err());
    Ok(())
}

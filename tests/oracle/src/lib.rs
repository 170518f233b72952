//! Answers questions about upstream CubeCL by calling its published crates.
//!
//! Each line of standard input is one JSON request. Each gets one line of output: `{"ok": answer}`,
//! `{"panic": message}` if upstream panicked, or `{"error": message}` if the request is malformed.
//!
//! 0.11 and 0.12 cannot be linked into one program, as their versions of `pliron` claim the same
//! linker sections. So there are two, `main.rs` and `main12.rs`, and this is what they share.

pub mod builders;
pub mod scalars;

use std::io::{self, BufRead, Write};
use std::panic::{self, AssertUnwindSafe};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The result of a call into upstream, or the message that it panicked with.
pub fn attempt<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(call)).map_err(|payload| {
        let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
        let formatted = payload.downcast_ref::<String>().cloned();
        literal.or(formatted).unwrap_or_default()
    })
}

/// Answers each line of standard input.
pub fn serve<Request: DeserializeOwned>(answer: fn(&Request) -> Value) -> io::Result<()> {
    // A panic is how upstream says that a type lacks a query, so most are answers.
    panic::set_hook(Box::new(|_| {}));
    let mut output = io::stdout().lock();
    for line in io::stdin().lock().lines() {
        let reply = match serde_json::from_str::<Request>(&line?) {
            Err(error) => json!({"error": error.to_string()}),
            Ok(request) => match attempt(|| answer(&request)) {
                Ok(answer) => json!({"ok": answer}),
                Err(message) => json!({"panic": message}),
            },
        };
        writeln!(output, "{reply}")?;
    }
    Ok(())
}

//! One launch, complete in itself: the runner executes it, and the archive stores it.

use cubecl_server::server::MetadataBindingInfo;
use serde::Serialize;

use crate::emitter::Text;

/// The contents of each buffer, in the order of the kernel's pointers.
pub type Contents = Vec<Vec<u8>>;

pub struct Launch<'a> {
    /// The name of the `#[cube]` function.
    pub name: String,
    pub text: &'a Text,
    pub address_type: &'static str,
    pub cube_count: [u32; 3],
    pub info: &'a MetadataBindingInfo,
    pub buffers: Vec<Buffer>,
    pub inputs: Contents,
}

/// Where a buffer lies. Two buffers can overlap only if they have the same `allocation`.
#[derive(Serialize)]
pub struct Buffer {
    pub size: usize,
    /// Counts from 0, in the order in which the launch first names each allocation.
    pub allocation: usize,
    pub offset: usize,
}

impl Launch<'_> {
    pub fn info_bytes(&self) -> Vec<u8> {
        let words = self.info.data.iter();
        words.flat_map(|word| word.to_ne_bytes()).collect()
    }
}

/// Finds a function's name in that of its kernel type. For `fn add_one`, `#[cube(launch)]` declares
/// `add_one::AddOne<…>`. A kernel type that is written by hand keeps its own name.
pub fn function_name(type_name: &str) -> String {
    let mut path = String::new();
    let mut depth = 0usize;
    for character in type_name.replace("->", "").chars() {
        match character {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => path.push(character),
            _ => {}
        }
    }
    let letters = |name: &str| name.replace('_', "").to_lowercase();
    let mut segments = path.rsplit("::");
    let kernel_type = segments.next().unwrap_or_default();
    let module = segments
        .next()
        .filter(|name| letters(name) == letters(kernel_type));
    module.unwrap_or(kernel_type).to_owned()
}

#[cfg(test)]
mod tests {
    use super::function_name;

    #[test]
    fn names_come_from_kernel_types() {
        for (type_name, name) in [
            ("app::add_one::AddOne", "add_one"),
            (
                "app::sum_2d::Sum2d<half::f16, app::Op<fn() -> u8>>",
                "sum_2d",
            ),
            ("<app::Layer as app::Run>::run::scale::Scale<f32>", "scale"),
            ("app::kernels::ByHand<app::by_hand::ByHand>", "ByHand"),
            ("named by its author", "named by its author"),
        ] {
            assert_eq!(function_name(type_name), name);
        }
    }
}

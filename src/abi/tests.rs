//! Holds the builders and the reader to upstream's frozen answers, with no Python involved.

use serde_json::Value;

use super::*;

/// The releases that have a file in `tests/vectors`.
const RELEASES: [&str; 5] = ["0.6", "0.7", "0.9", "0.10", "0.11"];

fn cases(release: &str) -> Vec<Value> {
    let path = format!(
        "{}/tests/vectors/abi-{release}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    );
    let text = std::fs::read_to_string(path).unwrap();
    let cases: Vec<_> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(!cases.is_empty());
    cases
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

fn numbers(value: &Value) -> Vec<u64> {
    list(value).iter().map(number).collect()
}

fn named<T: std::str::FromStr<Err = UnknownName>>(value: &Value) -> T {
    value.as_str().unwrap().parse().unwrap()
}

fn unhex(value: &Value) -> Vec<u8> {
    let hex = value.as_str().unwrap();
    let byte = |start| u8::from_str_radix(&hex[start..start + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte).collect()
}

fn build(format: Format, case: &Value) -> (Info, Vec<u8>) {
    let (mut scalars, mut metadata) = (ScalarBuilder::default(), MetadataBuilder::new(format));
    for scalar in list(&case["scalars"]) {
        scalars
            .push_raw(&unhex(&scalar["hex"]), named(&scalar["type"]))
            .unwrap();
    }
    for buffer in list(&case["buffers"]) {
        let (buffer_len, len) = (number(&buffer["buffer_len"]), number(&buffer["len"]));
        let (shape, strides) = (numbers(&buffer["shape"]), numbers(&buffer["strides"]));
        if buffer["kind"] == "array" {
            metadata.with_array(buffer_len, len);
        } else {
            metadata
                .with_tensor(shape.len() as u64, buffer_len, len, &shape, &strides)
                .unwrap();
        }
    }
    metadata
        .finish(&mut scalars, named(&case["address_type"]))
        .unwrap()
}

#[test]
fn builders_give_upstreams_bytes_slots_and_offsets() {
    for release in RELEASES {
        let format: Format = release.parse().unwrap();
        for case in cases(release) {
            let (info, bytes) = build(format, &case);
            let expect = &case["expect"];
            assert_eq!(bytes[info.blob_offset()..], unhex(&expect["hex"]), "{case}");
            assert_eq!(
                info.static_part().count as u64,
                number(&expect["static_len"]),
                "{case}"
            );
            for run in Run::ALL {
                let slots = (0..).map_while(|index| info.metadata().slot(run, index).ok());
                let slots: Vec<_> = slots.map(|slot| slot as u64).collect();
                assert_eq!(
                    slots,
                    numbers(&expect["index"][run.name()]),
                    "{run} of {case}"
                );
            }
            if !format.is_unified() {
                continue;
            }
            let expect = &expect["info"];
            assert_eq!(
                info.dynamic_offset() as u64,
                number(&expect["dynamic_meta_offset"])
            );
            let ours = info.scalars().iter().map(|field| {
                (
                    field.ty,
                    [field.count, field.offset, field.padded_count()].map(|n| n as u64),
                )
            });
            let theirs = list(&expect["scalars"]).iter().map(|field| {
                (
                    named(&field["type"]),
                    ["count", "offset", "padded_size"].map(|key| number(&field[key])),
                )
            });
            assert!(ours.eq(theirs), "{case}");
        }
    }
}

#[test]
fn the_reader_finds_the_shapes_in_upstreams_bytes_and_refuses_every_prefix() {
    for release in RELEASES {
        let format: Format = release.parse().unwrap();
        for case in cases(release) {
            let buffers = list(&case["buffers"]);
            let kind = |buffer: &Value| match buffer["kind"].as_str() {
                Some("array") => ParameterKind::Array,
                _ => ParameterKind::TensorMap,
            };
            let scalars = list(&case["scalars"])
                .iter()
                .map(|it| ParameterKind::Scalar(named(&it["type"])));
            let parameters: Vec<_> = buffers.iter().map(kind).chain(scalars).collect();
            let layout = Layout::new(format, named(&case["address_type"]), &parameters).unwrap();
            let dump = unhex(&case["expect"]["hex"]);

            let slots = layout.read(&dump, false).unwrap();
            for (position, buffer) in buffers.iter().enumerate() {
                let axes = slots.iter().filter(|slot| {
                    slot.position == position
                        && matches!(slot.field, Field::Shape(_) | Field::Stride(_))
                });
                let expected = [numbers(&buffer["shape"]), numbers(&buffer["strides"])].concat();
                assert!(axes.map(|slot| slot.bits).eq(expected), "{case}");
            }
            for size in 0..dump.len() {
                assert!(
                    layout.read(&dump[..size], false).is_err(),
                    "{size} of {case}"
                );
            }
        }
    }
}

#[test]
fn a_template_has_its_ranks_and_offsets_and_zeros_for_padding() {
    let parameters = [ParameterKind::Scalar(ScalarType::U8), ParameterKind::Tensor];
    let layout = Layout::new(Format::V0_10, AddressType::U32, &parameters).unwrap();
    let template = layout.template(&[0, 1]);
    let mut out = template.bytes.clone();
    template.scalar(0).write(&mut out, 9);
    template
        .buffer(1)
        .write(&mut out, 5, 3, [(3, 2)].into_iter());
    let words: Vec<_> = out
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    assert_eq!(words, [9, 0, 5, 3, 1, 0, 1, 0, 3, 2]);
}

#[test]
fn halves_decode_as_the_half_crate_does_and_encode_back() {
    for code in 0..=u16::MAX {
        let f16 = (ScalarType::F16, half::f16::from_bits(code).to_f64());
        let bf16 = (ScalarType::Bf16, half::bf16::from_bits(code).to_f64());
        for (ty, value) in [f16, bf16].into_iter().filter(|(_, value)| !value.is_nan()) {
            assert_eq!(ty.decode(code.into()), Number::Float(value));
            assert_eq!(ty.encode(Number::Float(value)), Ok(code.into()));
        }
    }
}

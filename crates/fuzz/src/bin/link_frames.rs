#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| beckon_fuzz::link_frames(input));

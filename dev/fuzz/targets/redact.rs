#![cfg_attr(fuzzing, no_main)]
toolweir_fuzz::target!(redact);

//! A token opens only as it was sealed, for its owner and before its expiry.

use toolweir_seal::{Binding, Digest, Keys, Purpose, TokenError};

pub fn check(input: &[u8]) {
    let keys = Keys::derived(Digest::default());
    let binding = Binding { purpose: Purpose::Handle, owner: Digest::of(&[input]) };
    assert_eq!(keys.open(binding, 0, input), Err(TokenError::Altered));
    if let Ok(Ok(given)) = str::from_utf8(input).map(Keys::parse) {
        assert_eq!(given.open(binding, 0, given.seal(binding, 1, [0; 24], input).as_bytes()).unwrap(), input);
    }

    let sealed = keys.seal(binding, 10, [7; 24], input).into_bytes();
    assert_eq!(keys.open(binding, 9, &sealed).unwrap(), input);
    assert_eq!(keys.open(binding, 10, &sealed), Err(TokenError::Expired));
    assert_eq!(keys.open(Binding { purpose: Purpose::Task, ..binding }, 9, &sealed), Err(TokenError::Foreign));

    // The input also says where to cut the token, and what to put there.
    let [at, removed, inserted @ ..] = input else { return };
    let mut altered = sealed.clone();
    let end = sealed.len().saturating_sub(usize::from(*at));
    altered.splice(end.saturating_sub(usize::from(*removed))..end, inserted.iter().copied());
    assert!(altered == sealed || keys.open(binding, 9, &altered) == Err(TokenError::Altered));
}

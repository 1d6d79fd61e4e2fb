use proptest::prelude::*;
use toolweir_seal::Digest;
use toolweir_state::bucket::{BYTES, Bucket, NoRoom, SLOTS, SMALL_RECORD, Slot};

use crate::seeded;

fn slot(caller: u8, number: usize, expires_ms: u64) -> Slot {
    let entry = Digest::of(&[&[caller], &number.to_le_bytes()]);
    Slot { entry, caller: Digest([caller; 16]), expires_ms, bytes: 0 }
}

/// Inserts until it is refused, and says how many it got and why it stopped.
fn fill(bucket: &mut Bucket, caller: u8) -> (usize, NoRoom) {
    (0..).find_map(|number| Some((number, bucket.insert(slot(caller, number, 100)).err()?))).unwrap()
}

#[test]
fn a_greedy_caller_gets_half_of_what_is_free() {
    let mut bucket = Bucket::default();

    assert_eq!(fill(&mut bucket, 1), (SLOTS / 2, NoRoom::OverShare));
    assert_eq!(fill(&mut bucket, 2), (SLOTS / 4, NoRoom::OverShare));
}

#[test]
fn a_full_bucket_refuses_and_keeps_every_entry_until_it_expires() {
    let mut bucket = Bucket::default();
    (0..=255).for_each(|caller| _ = bucket.insert(slot(caller, 0, 100)).unwrap());

    bucket.sweep(99);
    assert_eq!(bucket.insert(slot(0, 1, 200)), Err(NoRoom::Full));
    assert!((0..=255).all(|caller| bucket.find(slot(caller, 0, 100).entry).is_some()));

    bucket.sweep(100);
    assert_eq!(bucket.insert(slot(0, 1, 200)), Ok(0));
}

#[test]
fn one_callers_results_leave_room_for_anothers() {
    let mut bucket = Bucket::default();
    let mut store = |slot: Slot| bucket.insert(slot).and_then(|_| bucket.resize(slot.entry, BYTES / 16));

    assert_eq!((0..).take_while(|&number| store(slot(1, number, 100)).is_ok()).count(), 8);
    assert_eq!(store(slot(2, 0, 100)), Ok(()));
    assert_eq!(bucket.sweep(100).len(), 9, "only slots with a record are reported");
}

#[test]
fn a_small_record_fits_when_results_have_taken_all_the_room() {
    let mut bucket = Bucket::default();
    let [large, first, second] = [slot(1, 0, 100), slot(1, 1, 100), slot(2, 0, 100)];
    for slot in [large, first, second] {
        bucket.insert(slot).unwrap();
    }
    bucket.resize(large.entry, BYTES).unwrap();

    for slot in [first, second] {
        assert_eq!(bucket.resize(slot.entry, SMALL_RECORD + 1), Err(NoRoom::Full));
        assert_eq!(bucket.resize(slot.entry, SMALL_RECORD), Ok(()));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_entry_stays_in_its_slot_whatever_happens_to_others(
        steps in prop::collection::vec((0..4u8, 0..40usize, 0..3u8), 0..200),
    ) {
        let (mut bucket, kept) = (Bucket::default(), slot(9, 0, 1000));
        bucket.insert(slot(8, 0, 1)).unwrap();
        let position = bucket.insert(kept).unwrap();
        for (now, (caller, number, step)) in (0..).zip(steps) {
            let other = slot(caller, number, now + 20);
            match step {
                0 => bucket.remove(other.entry),
                1 => drop(bucket.sweep(now)),
                _ => _ = bucket.insert(other),
            }
            bucket = Bucket::decode(&bucket.encode());
        }
        prop_assert_eq!(bucket.find(kept.entry), Some((position, kept)));
    }
}

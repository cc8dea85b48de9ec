//! Random use of `Shared` and `Weak`, with the standard `Arc` as the model.

use std::sync::Arc;

use larder_core::ptr::Shared;
use larder_testkit::Counting;
use larder_testkit::Rng;

use crate::support::Drops;

#[test]
fn shared_behaves_as_arc_does() {
    let mut rng = Rng::for_test(1);
    let (backing, drops, expected) = (Counting::new(), Drops::default(), Drops::default());
    let (mut owners, mut observers) = (Vec::new(), Vec::new());
    for step in 0..if cfg!(miri) { 300 } else { 50_000 } {
        if owners.len() < 3 {
            let ours = Shared::new_in(drops.probe(step), &backing);
            owners.push((ours, Arc::new(expected.probe(step))));
        }
        let (mut ours, mut model) = owners.swap_remove(rng.below(owners.len()));
        assert_eq!(ours.number, model.number);
        assert_eq!(Shared::strong_count(&ours), Arc::strong_count(&model));
        assert_eq!(Shared::weak_count(&ours), Arc::weak_count(&model));
        let unique = Arc::get_mut(&mut model).is_some();
        assert_eq!(Shared::get_mut(&mut ours).is_some(), unique);
        match rng.below(6) {
            0 => owners.extend([(ours.clone(), model.clone()), (ours, model)]),
            1 => {
                observers.push((Shared::downgrade(&ours), Arc::downgrade(&model)));
                owners.push((ours, model));
            }
            2 => assert_eq!(
                Shared::try_unwrap(ours).is_ok(),
                Arc::try_unwrap(model).is_ok()
            ),
            3 => assert_eq!(
                Shared::into_inner(ours).is_some(),
                Arc::into_inner(model).is_some()
            ),
            4 => owners.push((ours, model)),
            _ => drop((ours, model)),
        }
        if !observers.is_empty() && rng.one_in(4) {
            let (ours, model) = observers.swap_remove(rng.below(observers.len()));
            let (ours, model) = (ours.upgrade(), model.upgrade());
            assert_eq!(ours.is_some(), model.is_some());
            owners.extend(ours.zip(model));
        }
        assert_eq!(drops.take(), expected.take());
    }
}

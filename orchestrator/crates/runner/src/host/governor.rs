//! Holds every CPU's frequency governor at `performance` for the length of a run.

use std::path::Path;

use photofinish_model::plan::Governor;
use photofinish_model::record::GovernorState;

use super::pin::{Pin, Switch, of_each_cpu};

const FILE: &str = "cpufreq/scaling_governor";
const ABSENT: &str = "this machine has no cpufreq, as is usual in a virtual one. To pin it, run on a machine \
    whose kernel controls the frequency; `governor = \"keep\"` under [host] accepts it as it is";
const STUCK: &str = "To allow it, make that file writable, or set it first with: sudo cpupower frequency-set -g performance";

pub(crate) fn switch(folder: &Path) -> Switch {
    Switch {
        name: "the governor",
        files: of_each_cpu(folder, FILE),
        pattern: folder.join("cpu*").join(FILE),
        value: "performance",
    }
}

pub(crate) fn pin(folder: &Path, mut pin: Pin, wanted: Governor) -> (Pin, GovernorState) {
    let switch = switch(folder);
    let reason = match wanted {
        Governor::Keep => Some("the matrix says to keep the present one".into()),
        Governor::Performance if switch.files.is_empty() => Some(ABSENT.into()),
        Governor::Performance => pin.take(switch, STUCK).err(),
    };
    let state = GovernorState {
        wanted,
        pinned: reason.is_none(),
        reason,
    };
    (pin, state)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::host::Journal;
    use crate::wire::{Outbox, Sender};

    #[test]
    fn a_panic_restores_the_governor() {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("cpu0/cpufreq/scaling_governor");
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "ondemand\n").unwrap();
        let unwound = std::panic::catch_unwind(|| {
            let journal = Journal::at(Some(root.path().join("state")));
            let outbox = Outbox(Sender::new(tempfile::tempfile().unwrap().into(), false));
            let _pinned = pin(
                root.path(),
                Pin::new(journal, outbox),
                Governor::Performance,
            );
            std::panic::panic_any(fs::read_to_string(&file).unwrap());
        });
        assert_eq!(
            *unwound.unwrap_err().downcast::<String>().unwrap(),
            "performance\n"
        );
        assert_eq!(fs::read_to_string(&file).unwrap(), "ondemand\n");
    }
}

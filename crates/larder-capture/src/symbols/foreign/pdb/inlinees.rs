//! The names of inlined functions, which a PDB keeps apart from the code.

use std::sync::Arc;

use foldhash::HashMap;
use pdb2::{FallibleIterator, IdData, IdIndex, RawString};

use super::Reader;

const LF_FUNC_ID: u16 = 0x1601;
const LF_MFUNC_ID: u16 = 0x1602;
const LF_STRING_ID: u16 = 0x1605;
/// Classes, structures, unions, enumerations and interfaces: the types that have methods.
const OWNERS: [u16; 7] = [0x1504, 0x1505, 0x1506, 0x1507, 0x1519, 0x1608, 0x1609];

struct Name {
    /// Its namespace or type, which many share.
    scope: Option<Arc<str>>,
    own: Box<str>,
}

pub(super) struct Inlinees(HashMap<IdIndex, Name>);

impl Inlinees {
    pub(super) fn read(reader: &mut Reader) -> pdb2::Result<Self> {
        let shared = |name: RawString| Arc::<str>::from(name.to_string());
        let mut owners = HashMap::default();
        let types = reader.type_information()?;
        for record in types.iter().iterator().map_while(Result::ok) {
            if OWNERS.contains(&record.raw_kind())
                && let Some(name) = record.parse().ok().and_then(|it| it.name())
            {
                owners.insert(record.index(), shared(name));
            }
        }
        drop(types);

        let (mut namespaces, mut names) = (HashMap::default(), HashMap::default());
        let ids = reader.id_information()?;
        for record in ids.iter().iterator().map_while(Result::ok) {
            if ![LF_FUNC_ID, LF_MFUNC_ID, LF_STRING_ID].contains(&record.raw_kind()) {
                continue;
            }
            let (scope, own) = match record.parse() {
                Ok(IdData::Function(it)) => (it.scope.and_then(|id| namespaces.get(&id)), it.name),
                Ok(IdData::MemberFunction(it)) => (owners.get(&it.parent), it.name),
                Ok(IdData::String(it)) => {
                    namespaces.insert(record.index(), shared(it.name));
                    continue;
                }
                _ => continue,
            };
            let (scope, own) = (scope.cloned(), own.to_string().into());
            names.insert(record.index(), Name { scope, own });
        }
        Ok(Self(names))
    }

    pub(super) fn name(&self, id: IdIndex) -> Option<String> {
        let Name { scope, own } = self.0.get(&id)?;
        Some(match scope {
            Some(scope) => format!("{scope}::{own}"),
            None => own.to_string(),
        })
    }
}

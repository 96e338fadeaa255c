//! The bank service of the instructions of workgroup memory.

use super::{Analysis, packets::Packet};
use crate::{
    model::{
        bank::{BANKS, Model, Service, WORD_BYTES},
        lanes::Proof,
    },
    schema::{
        BankAddresses, BankGroup, BankModel, BankService, BankSummary, Conflict, DynamicRounds,
        LaneRequest, MissingProof, Proofs, Rounds, StandIn, StaticRounds, new,
    },
};

#[derive(Clone)]
pub struct Bank {
    pub model: Proof<Model>,
    pub service: Proof<Service>,
    /// For an instruction without a model: the service of its plain form, or of one of its two
    /// addresses.
    pub stand_in: Option<(Model, Service)>,
    pub executions: Option<u64>,
}

impl Analysis<'_> {
    pub(super) fn bank_model(&self, name: &str) -> Proof<Model> {
        Model::of(
            &self.compilation.target_key,
            self.kernel.subgroup_size,
            name,
        )
    }

    pub(super) fn bank(&self, packet: &Packet) -> Bank {
        let model = self.bank_model(&packet.name);
        let single = self
            .bank_model(&packet.stand_in_name())
            .ok()
            .filter(|_| model.is_err());
        Bank {
            service: model
                .as_ref()
                .map_err(|reason| *reason)
                .and_then(|model| self.serve(packet, model, None)),
            model,
            stand_in: single.and_then(|model| {
                self.serve(packet, &model, None)
                    .ok()
                    .map(|service| (model, service))
            }),
            executions: packet.executions,
        }
    }
}

fn describe_model(model: &Model) -> BankModel {
    new!(BankModel {
        key: &*model.key,
        revision: model.revision,
        evidence: model.evidence,
        request_policy: model.policy.name(),
        wave_size: model.wave_size,
        bank_count: BANKS,
        bank_word_bytes: WORD_BYTES,
        packet_bytes: model.packet_bytes,
    })
}

fn rounds<'a>(services: impl Iterator<Item = (&'a Service, u64)> + Clone) -> Rounds {
    let sum = |part: fn(&Service) -> u64| {
        services.clone().fold(0u64, |sum, (it, times)| {
            sum.saturating_add(part(it).saturating_mul(times))
        })
    };
    new!(Rounds {
        required_round_count: sum(Service::required),
        uncontended_round_count: sum(Service::uncontended),
        extra_round_count: sum(Service::extra),
    })
}

/// Rounds appear only where some packet is exact.
pub fn summary(banks: &[&Bank]) -> BankSummary {
    let exact: Vec<_> = banks
        .iter()
        .filter_map(|it| Some((it.service.as_ref().ok()?, it.executions)))
        .collect();
    let modeled = banks.iter().filter(|it| it.model.is_ok()).count();
    let conflicted = exact.iter().filter(|it| it.0.extra() > 0).count();
    let structural = new!(StaticRounds {
        conflict_free_packet_count: exact.len() - conflicted,
        conflicted_packet_count: conflicted,
        maximum_request_multiplicity: exact.iter().map(|it| it.0.multiplicity()).max(),
        rounds: rounds(exact.iter().map(|it| (it.0, 1))),
    });
    let counted = exact
        .iter()
        .filter_map(|(service, times)| Some((*service, (*times)?)));
    let proved = counted.clone().count();
    let runs = counted.clone().map(|it| it.1).reduce(u64::saturating_add);
    let dynamic = new!(DynamicRounds {
        exact_packet_count: proved,
        unknown_packet_count: exact.len() - proved,
        packet_count: runs,
        rounds: runs.map(|_| rounds(counted)).unwrap_or_default(),
    });
    new!(BankSummary {
        unmodeled_packet_count: banks.len() - modeled,
        modeled_packet_count: modeled,
        exact_packet_count: exact.len(),
        unknown_packet_count: modeled - exact.len(),
        structural: (!exact.is_empty()).then_some(structural),
        dynamic: (!exact.is_empty()).then_some(dynamic),
    })
}

/// The packets of one identity.
pub fn group(members: &[(&Packet, &Bank)], wave_size: u32) -> BankGroup {
    let banks: Vec<_> = members.iter().map(|it| it.1).collect();
    let reasons: Vec<_> = banks
        .iter()
        .filter_map(|it| it.service.as_ref().err())
        .collect();
    let evidence = reasons.first().map(|first| {
        new!(MissingProof {
            reason: **first,
            mixed_reasons: reasons.iter().any(|it| it != first)
        })
    });
    let halves: Vec<_> = banks.iter().filter_map(|it| it.stand_in.as_ref()).collect();
    let addresses = 1 + u64::from(members[0].0.has_two_addresses());
    let stand_in = halves.first().map(|first| {
        new!(StandIn {
            model: describe_model(&first.0),
            packet_count: halves.len(),
            rounds: rounds(halves.iter().map(|it| (&it.1, addresses))),
        })
    });
    let worst = members
        .iter()
        .rev()
        .max_by_key(|it| it.1.worst().map(|it| it.1.extra()))
        .unwrap_or(&members[0]);
    new!(BankGroup {
        identity: worst.0.identity(),
        location: worst.0.place(),
        wave_size: wave_size,
        model: banks[0].model.as_ref().ok().map(describe_model),
        unknown_evidence: evidence,
        summary: summary(&banks),
        stand_in: stand_in,
        conflict: picture(worst.0, worst.1),
    })
}

/// What the first wave asks for in a conflicted packet, with the shared part of the address at 0.
fn picture(packet: &Packet, bank: &Bank) -> Option<Conflict> {
    let (model, service) = bank.worst().filter(|it| it.1.extra() > 0)?;
    let (access, address) = packet.address().ok()?;
    let ([rows, bytes], active) = (address.elements.first()?, access.active.ok()?);
    let lanes = address
        .with_pitch(address.pitch)
        .shifted(rows.wrapping_mul(address.pitch).wrapping_add(*bytes));
    let phase = |phase: &Vec<usize>| {
        let members = phase.iter().filter(|lane| active.has(**lane));
        members
            .map(|&lane| {
                new!(LaneRequest {
                    lane: lane,
                    address: lanes.known[lane]
                })
            })
            .collect::<Vec<_>>()
    };
    Some(new!(Conflict {
        packet_bytes: model.packet_bytes,
        phase_required_rounds: service.phase_rounds.clone(),
        phases: model.phases.iter().map(phase).collect::<Vec<_>>(),
    }))
}

impl Bank {
    /// The service of the instruction, or else of its stand-in.
    pub fn worst(&self) -> Option<(&Model, &Service)> {
        let own = self.model.as_ref().ok().zip(self.service.as_ref().ok());
        own.or(self
            .stand_in
            .as_ref()
            .map(|(model, service)| (model, service)))
    }

    pub fn describe(&self, packet: &Packet) -> BankService {
        let service = self.service.as_ref().ok();
        let model = self.model.as_ref().ok().map(|model| {
            new!(BankModel {
                phase_lane_counts: model.phases.iter().map(Vec::len).collect::<Vec<_>>(),
                ..describe_model(model)
            })
        });
        let residue_proof = service.map_or("unproven", |_| {
            match self
                .model
                .as_ref()
                .is_ok_and(|it| it.packet_bytes < WORD_BYTES)
            {
                true => "all-compatible-byte-residues-common-translation",
                false => "subgroup-uniform-common-translation-all-bank-word-residues",
            }
        });
        new!(BankService {
            proof: match (&self.model, service) {
                (Err(_), _) => "unmodeled",
                (_, None) => "unknown",
                _ => "exact",
            },
            classification: service.map(|it| match it.extra() {
                0 => "conflict-free",
                _ => "conflicted",
            }),
            unknown_reason: self.service.as_ref().err().copied(),
            model: model,
            address: new!(BankAddresses {
                proofs: proofs(packet),
                base_residue_proof: residue_proof,
                base_residue_count: service.map(|it| BANKS * it.residues)
            }),
            phase_required_rounds: service.map(|it| it.phase_rounds.clone()),
            required_rounds: service.map(Service::required),
            uncontended_rounds: service.map(Service::uncontended),
            extra_rounds: service.map(Service::extra),
            maximum_request_multiplicity: service.map(Service::multiplicity),
        })
    }
}

/// How the addresses and the active lanes were proved.
pub fn proofs(packet: &Packet) -> Proofs {
    let addressed = packet.access.filter(|it| it.address.is_ok());
    new!(Proofs {
        lane_address_proof: addressed.map_or("unproven", |it| match it.is_fragment {
            true => "compiled-fragment-lane-register-layout",
            false => "canonical-topology-coordinates-all-waves",
        }),
        active_lane_proof: packet
            .access
            .and_then(|it| it.active.ok())
            .map_or("unproven", |it| it.proof_name()),
    })
}

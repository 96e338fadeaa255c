//! Who holds which element of a matrix, and what a repack moves.

use crate::{
    evidence::{Native, Placement},
    model::geometry::digit_terms,
    schema::{Contraction, DIMENSIONS, Extremes, Layout, OwnerFactor, Role, Tile, Transition, new},
};
use std::collections::BTreeMap;

/// A lane, and a position among its elements.
type Slot = [usize; 2];

fn owners(placement: &Placement) -> BTreeMap<[i64; 2], Vec<Slot>> {
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for (lane, held) in placement.coordinates.iter().enumerate() {
        for (position, coordinate) in held.iter().enumerate() {
            owners
                .entry(*coordinate)
                .or_default()
                .push([lane, position]);
        }
    }
    owners
}

fn extremes(counts: impl Iterator<Item = usize> + Clone) -> Extremes {
    new!(Extremes {
        minimum: counts.clone().min(),
        maximum: counts.max()
    })
}

fn role(placement: &Placement) -> Role {
    let owners = owners(placement);
    new!(Role {
        evidence: "exact",
        element_bits: placement.element_bits,
        registers_per_participant: (placement.payload_elements as u64 * placement.element_bits)
            .div_ceil(32),
        payload_elements_per_participant: placement.payload_elements,
        physical_positions: owners.values().map(Vec::len).sum::<usize>(),
        logical_coordinates: owners.len(),
        owners_per_coordinate: extremes(owners.values().map(Vec::len)),
    })
}

/// Each dimension of the source as a sum of digits of the destination's, if it is one.
fn factors(sources: &[Vec<Slot>]) -> Option<Vec<OwnerFactor>> {
    let mut factors = Vec::new();
    for (dimension, name) in DIMENSIONS.into_iter().enumerate() {
        let by_lane: Vec<_> = sources
            .iter()
            .map(|it| Some(it.first()?[dimension] as i64))
            .collect::<Option<_>>()?;
        let by_position: Vec<_> = sources
            .first()?
            .iter()
            .map(|it| it[dimension] as i64)
            .collect();
        let is_sum = |(lane, held): (usize, &Vec<Slot>)| {
            held.iter()
                .zip(&by_position)
                .all(|(slot, part)| slot[dimension] as i64 == by_lane[lane] + part)
        };
        sources.iter().enumerate().all(is_sum).then_some(())?;
        for (destination, table) in DIMENSIONS.into_iter().zip([&by_lane, &by_position]) {
            factors.extend(digit_terms(table)?.iter().map(|term| {
                new!(OwnerFactor {
                    destination_dimension: destination,
                    source_owner_dimension: name,
                    divisor: term.divisor,
                    modulus: term.modulus,
                    multiplier: term.byte_stride,
                })
            }));
        }
    }
    Some(factors)
}

/// A destination takes its element from the owner whose lane differs least, as the lowering does.
fn transition(
    roles: [&str; 2],
    types: &[String; 2],
    [from, to]: &[Placement; 2],
) -> Option<Transition> {
    let owners = owners(from);
    let sources_of = |(lane, held): (usize, &Vec<[i64; 2]>)| {
        let nearest = |coordinate| {
            owners
                .get(coordinate)?
                .iter()
                .copied()
                .min_by_key(|it| (it[0] ^ lane, it[1]))
        };
        held.iter().map(nearest).collect::<Option<Vec<_>>>()
    };
    let sources: Vec<_> = to
        .coordinates
        .iter()
        .enumerate()
        .map(sources_of)
        .collect::<Option<_>>()?;
    let pairs = || {
        sources.iter().enumerate().flat_map(|(lane, held)| {
            held.iter()
                .enumerate()
                .map(move |(position, source)| ([lane, position], *source))
        })
    };
    let mut uses = BTreeMap::<Slot, usize>::new();
    pairs().for_each(|it| *uses.entry(it.1).or_default() += 1);
    Some(new!(Transition {
        source_role: roles[0],
        destination_role: roles[1],
        source_type: &*types[0],
        destination_type: &*types[1],
        destination_positions: pairs().count(),
        participant_changes: pairs().filter(|(to, from)| to[0] != from[0]).count(),
        local_position_changes: pairs().filter(|(to, from)| to[1] != from[1]).count(),
        destination_positions_per_source: extremes(uses.values().copied()),
        source_owner_factors: factors(&sources),
    }))
}

pub fn describe(native: &Native) -> Layout {
    match native {
        Native::Contraction {
            tile: [m, n, k],
            roles: [lhs, rhs, accumulator],
        } => new!(Layout {
            native_contraction: new!(Contraction {
                tile: new!(Tile {
                    blocks: 1u64,
                    m: *m,
                    n: *n,
                    k: *k
                }),
                participants: lhs.coordinates.len(),
                lhs: role(lhs),
                rhs: role(rhs),
                accumulator: role(accumulator),
                result: role(accumulator),
            }),
        }),
        Native::Transition {
            roles,
            types,
            placements,
        } => new!(Layout {
            native_transition: transition(*roles, types, placements)
        }),
    }
}

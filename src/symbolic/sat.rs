//! Asks the embedded SAT solver whether some input makes a few bits true together.
//!
//! The two sides of a comparison share most of their circuit, and what they share seldom matters. So a query first covers
//! only the gates nearest to its bits, and treats the rest as free inputs. If that is already impossible, so is the whole.

use std::collections::VecDeque;

use batsat::{Callbacks, ClauseKind, Lit, SolverInterface, SolverOpts, lbool};
use rustc_hash::FxHashMap;

use super::circuit::{Bit, Gate, node_count};

/// How many gates each attempt at a query covers.
const CONE_SIZES: [usize; 3] = [400, 4000, usize::MAX];
/// The costs of encoding a gate and of a conflict. The unit is one propagation.
const GATE_COST: u64 = 12;
const CONFLICT_COST: u64 = 40;

pub(crate) enum Answer {
    Impossible,
    Possible(Model),
    Unknown,
}

/// Values for the inputs on which a query depends.
pub(crate) struct Model {
    inputs: FxHashMap<usize, bool>,
}

impl Model {
    pub(super) fn new(inputs: impl IntoIterator<Item = (usize, bool)>) -> Self {
        Self { inputs: inputs.into_iter().filter(|&(node, _)| node != Bit::FALSE.node()).collect() }
    }

    /// Whether the query depends on the input `bit`.
    pub fn constrains(&self, bit: Bit) -> bool {
        self.inputs.contains_key(&bit.node())
    }

    /// Evaluates the whole circuit as it stands, with the other inputs false.
    pub fn values(&self) -> impl Fn(Bit) -> Option<bool> + use<> {
        let mut values: Vec<bool> = Vec::new();
        for node in 0..node_count() {
            let computed = Bit::of_node(node).gate().apply(|input| values[input.node()] != input.is_complement());
            values.push(computed.unwrap_or_else(|| self.inputs.get(&node) == Some(&true)));
        }
        move |bit| Some(*values.get(bit.node())? != bit.is_complement())
    }
}

/// A budget for queries.
pub(crate) struct Solver {
    work_left: u64,
}

impl Solver {
    pub fn new(budget: u64) -> Self {
        Self { work_left: budget }
    }

    pub fn work_left(&self) -> u64 {
        self.work_left
    }

    /// Whether a short search, which takes at most about `allowance`, shows that `bits` are never all true.
    pub fn rules_out(&mut self, bits: &[Bit], allowance: u64) -> bool {
        bits.iter().fold(u64::MAX, |all, bit| all & bit.samples()) == 0
            && matches!(self.search(bits, allowance, &CONE_SIZES[..2]), Answer::Impossible)
    }

    pub fn solve(&mut self, bits: &[Bit], allowance: u64) -> Answer {
        self.search(bits, allowance, &CONE_SIZES)
    }

    fn search(&mut self, bits: &[Bit], allowance: u64, cone_sizes: &[usize]) -> Answer {
        if bits.contains(&Bit::FALSE) {
            return Answer::Impossible;
        }
        let reserve = self.work_left.saturating_sub(allowance);
        for &size in cone_sizes {
            let available = self.work_left.saturating_sub(reserve);
            let mut query = Query::new(bits, size.min((available / GATE_COST) as usize));
            let is_last = query.is_complete || Some(&size) == cone_sizes.last();
            let result = query.run(if is_last { available } else { available / 3 });
            self.work_left = self.work_left.saturating_sub(query.cost());
            if result == lbool::FALSE {
                return Answer::Impossible;
            } else if query.is_complete {
                return if result == lbool::TRUE { Answer::Possible(query.model()) } else { Answer::Unknown };
            }
        }
        Answer::Unknown
    }
}

/// Stops the solver after this many more conflicts.
struct ConflictLimit(u64);

impl Callbacks for ConflictLimit {
    fn on_new_clause(&mut self, _: &[Lit], kind: ClauseKind) {
        self.0 = self.0.saturating_sub(matches!(kind, ClauseKind::Learnt).into());
    }

    fn stop(&self) -> bool {
        self.0 == 0
    }
}

struct Query {
    solver: batsat::Solver<ConflictLimit>,
    literals: FxHashMap<usize, Lit>,
    /// The nodes that have a variable but no clauses yet, nearest first.
    frontier: VecDeque<Bit>,
    is_complete: bool,
}

impl Query {
    fn new(bits: &[Bit], max_gates: usize) -> Self {
        let solver = batsat::Solver::new(SolverOpts::default(), ConflictLimit(0));
        let mut query = Self { solver, literals: FxHashMap::default(), frontier: VecDeque::new(), is_complete: false };
        for &bit in bits.iter().filter(|&&bit| bit != Bit::TRUE) {
            let literal = query.literal(bit);
            query.solver.add_clause_reuse(&mut vec![literal]);
        }
        let mut clause = Vec::new();
        for _ in 0..max_gates {
            let Some(bit) = query.frontier.pop_front() else { break };
            query.encode(bit, &mut clause);
        }
        query.is_complete = query.frontier.is_empty();
        query
    }

    fn literal(&mut self, bit: Bit) -> Lit {
        let literal = *self.literals.entry(bit.node()).or_insert_with(|| {
            self.frontier.extend(Some(Bit::of_node(bit.node())).filter(|node| node.gate() != Gate::Input));
            Lit::new(self.solver.new_var_default(), true)
        });
        if bit.is_complement() { !literal } else { literal }
    }

    fn encode(&mut self, out: Bit, buffer: &mut Vec<Lit>) {
        let clauses: &[&[Bit]] = match out.gate() {
            Gate::Input => &[],
            Gate::False => &[&[!out]],
            Gate::And([a, b]) => &[&[!out, a], &[!out, b], &[out, !a, !b]],
            Gate::Xor([a, b]) => &[&[!out, a, b], &[!out, !a, !b], &[out, !a, b], &[out, a, !b]],
            // The last two follow from the others, but let the solver propagate more.
            Gate::Select([by, a, b]) => {
                &[&[!out, !by, a], &[out, !by, !a], &[!out, by, b], &[out, by, !b], &[!out, a, b], &[out, !a, !b]]
            }
        };
        for clause in clauses {
            buffer.clear();
            buffer.extend(clause.iter().map(|&bit| self.literal(bit)));
            self.solver.add_clause_reuse(buffer);
        }
    }

    fn cost(&self) -> u64 {
        let solver = &self.solver;
        GATE_COST * (20 + self.literals.len() as u64)
            + CONFLICT_COST * solver.num_conflicts()
            + solver.num_propagations()
    }

    /// The solver can only be stopped by its conflicts, so it runs in slices, each as long as all those before it.
    fn run(&mut self, allowance: u64) -> lbool {
        loop {
            let conflicts = self.solver.num_conflicts();
            let affordable = allowance.saturating_sub(self.cost()) / (self.cost() / conflicts.max(1));
            self.solver.cb_mut().0 = conflicts.min(affordable).max(32);
            let result = self.solver.solve_limited(&[]);
            if result != lbool::UNDEF || self.cost() >= allowance {
                return result;
            }
        }
    }

    fn model(&self) -> Model {
        let inputs = self.literals.iter().filter(|&(&node, _)| Bit::of_node(node).gate() == Gate::Input);
        Model::new(inputs.map(|(&node, &literal)| (node, self.solver.value_lit(literal) == lbool::TRUE)))
    }
}

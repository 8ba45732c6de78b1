# Pooled: one solver for all the keys.

cdef double SETTLING_EVENTS = 12  # No offset is measured against a shared solver younger than this.
cdef double MIN_OWN_EVENTS = 3, SURE_OWN_EVENTS = 256  # No key has its own solver before, and all after.
cdef long long PILOTS = 32  # So many keys get one in any case, and then one in so many, as a trial.
cdef double KEY_MEMORY = 100, FLEET_MEMORY = 1000  # Of the mean losses, in events.
cdef double GIVEN_EVIDENCE = 100  # The events that a given offset or share counts as.
cdef double MAX_NOISE_RATIO = 100  # One lucky event must not settle a key's share.
cdef double MAX_LOSS_RATIO = 10  # A key with a greater loss, against the fleet's, counts for less.


cdef struct Fleet:
    OffsetPrior prior
    Share shares[N_AGES]
    double loss, mean_sample_weight
    double n_grown  # The keys that have reached MIN_OWN_EVENTS.


@cython.final
cdef class Pooled(KeyedSolver):
    """`new_solver` makes an `auto` solver. `with_interval` is for `PooledInterval`, or None."""

    tag = "pooled/1"

    cdef object new_solver, with_interval
    cdef readonly Solver shared
    cdef Loss loss
    cdef Fleet* fleet
    cdef KeyTable keys
    cdef Py_ssize_t n_scores
    # Working memory. The first three arrays have a number for each score.
    cdef double* scores
    cdef double* long_run_scores
    cdef double* residuals
    cdef Row own_row
    # Where the parts of `expert_scores` start.
    cdef Py_ssize_t at_pooled, at_own, at_shared_experts, at_own_experts

    def __init__(self, new_solver, with_interval):
        self.new_solver, self.with_interval, self.shared = new_solver, with_interval, new_solver()
        self.keys, self.own_row = KeyTable(), Row()
        self.min_target, self.max_value = self.shared.min_target, self.shared.max_value
        super().__init__()
        self.fleet.prior.precision = FIRST_PRECISION
        self.bind_memo()

    def __dealloc__(self):
        free(self.expert_scores)

    # Predicting

    cdef void prefetch_key(self, Py_ssize_t key) noexcept nogil:
        prefetch(self.keys.key(key))
        prefetch(offsets_of(self.keys.key(key)) + 1)

    cdef double score(self, Row row) noexcept nogil:
        cdef void* own = self.keys.own_model(self.key)
        self.shared.long_run = self.long_run
        self.read_pooled_scores(self.shared.score(row), self.expert_scores + self.at_pooled)
        self.take_flags(NULL, False)
        self.copy_experts(self.shared, self.at_shared_experts)
        if own:
            (<OwnModel>own).translate(row, self.own_row)
            (<OwnModel>own).solver.long_run = self.long_run
            self.read_scores((<OwnModel>own).solver, (<OwnModel>own).solver.score(self.own_row), self.expert_scores + self.at_own)
            self.take_flags(own, False)
            self.copy_experts((<OwnModel>own).solver, self.at_own_experts)
        else:  # What is queued for a late label must not depend on other events.
            memset(self.expert_scores + self.at_own, 0, self.n_scores * sizeof(double))
            memset(self.expert_scores + self.at_own_experts, 0, self.shared.n_expert_scores * sizeof(double))
        return self.combine(own)

    cdef inline void read_scores(self, Solver solver, double returned, double* scores) noexcept nogil:
        """A regression returns its prediction, and with many classes there are only probabilities."""
        cdef Py_ssize_t k
        if self.n_scores == 1:
            scores[0] = self.loss.link(returned) if self.loss.has_log_link else returned
            return
        for k in range(self.n_scores):
            scores[k] = log(maximum(solver.outputs[k], 1e-300))

    cdef inline void read_pooled_scores(self, double returned, double* scores) noexcept nogil:
        cdef const Offset* offsets = offsets_of(self.keys.key(self.key))
        cdef Py_ssize_t k
        self.read_scores(self.shared, returned, scores)
        for k in range(self.n_scores):
            scores[k] += offset_mean(offsets + k, &self.fleet.prior)

    cdef inline void copy_experts(self, Solver solver, Py_ssize_t start) noexcept nogil:
        memcpy(self.expert_scores + start, solver.expert_scores, solver.n_expert_scores * sizeof(double))

    cdef inline void take_flags(self, void* own, bint has_learned) noexcept nogil:
        """An outlier is reported if the solver that knows the key best takes it for one."""
        cdef void* solver = <void*>(<OwnModel>own).solver if own else <void*>self.shared
        self.clipped = (<Solver>solver).clipped
        if has_learned:
            self.not_learned = (<Solver>solver).not_learned
        (<Solver>solver).clipped = (<Solver>solver).not_learned = False

    cdef inline void mix(self, const double* memo, double share) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_scores):
            self.scores[k] = memo[self.at_pooled + k]
            if share:
                self.scores[k] = (1 - share) * self.scores[k] + share * memo[self.at_own + k]

    cdef inline double combine(self, void* own) noexcept nogil:
        """Return the prediction from the two scores in `expert_scores`, and fill in the outputs."""
        self.expert_scores[0] = own != NULL
        self.mix(self.expert_scores, (<OwnModel>own).share.value if own else 0)
        return self.loss.output(self.scores, self.n_scores, self.outputs)

    # Learning

    cdef int prepare(self, Row row) except -1 nogil:
        cdef const Key* key = self.keys.key(self.key)
        if not self.keys.own_model(self.key):
            if not self.needs_own_model(key):
                return self.keys.reserve(self.key, EVENT_WIDTH + 2 * row.count) if key.events < MAX_KEPT_EVENTS else 0
            with gil:
                self.add_own_model()
        cdef void* own = self.keys.own_model(self.key)
        if not (<OwnModel>own).translate(row, self.own_row):
            with gil:
                (<OwnModel>own).add_features(row, self.own_row)
        return 0

    cdef inline bint needs_own_model(self, const Key* key) noexcept nogil:
        cdef long long n_grown = <long long>self.fleet.n_grown
        if key.events < MIN_OWN_EVENTS:
            return False
        # Its loss is further above the fleet's than five standard errors of a mean square.
        cdef double excess = key.loss - self.fleet.loss
        return (
            key.events >= SURE_OWN_EVENTS
            or (key.events == MIN_OWN_EVENTS and (n_grown < PILOTS or n_grown % PILOTS == 0))
            or (excess > 0 and excess * sqrt(key.events) > 10 * self.fleet.loss)
            or own_solvers_help(self.fleet.shares, key.events)
        )

    cdef int add_own_model(self) except -1:
        """Its share is 0 for now, so that this event is predicted as `score` would have."""
        cdef OwnModel own = self.new_own_model()
        self.keys.replay(self.key, own)
        return self.keys.set_own(self.key, own)

    cdef OwnModel new_own_model(self):
        return OwnModel(self.new_solver(), self.n_classes, self.with_interval)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        return self.learn_delayed(row, y, sample_weight, NULL)

    cdef double learn_delayed(self, Row row, double y, double sample_weight, const double* earlier) noexcept nogil:
        cdef Key* key = self.keys.key(self.key)
        cdef void* own = self.keys.own_model(self.key)
        cdef const double* memo = earlier if earlier else self.expert_scores
        cdef bint had_own = own != NULL and (earlier == NULL or earlier[0] != 0)
        cdef double trust = 1, z
        if key.loss > MAX_LOSS_RATIO * self.fleet.loss > 0:
            trust = maximum(MAX_LOSS_RATIO * self.fleet.loss / key.loss, 1 / HUGE)
        # The offset is measured against the long-run weights, which may have to predict alone.
        self.shared.long_run = True
        self.read_pooled_scores(self.shared.score(row), self.long_run_scores)
        self.shared.long_run = self.long_run
        self.fleet.mean_sample_weight += (sample_weight - self.fleet.mean_sample_weight) / minimum(self.counts.events + 1, FLEET_MEMORY)
        cdef double weight = sample_weight / self.fleet.mean_sample_weight

        z = self.teach_shared(row, y, weight * trust, earlier + self.at_shared_experts if earlier else NULL)
        self.read_pooled_scores(z, self.expert_scores + self.at_pooled)
        cdef bint moves_offset = self.counts.events >= SETTLING_EVENTS and not self.shared.not_learned
        self.take_flags(NULL, True)
        if own:
            (<OwnModel>own).translate(row, self.own_row)
            (<OwnModel>own).solver.long_run = self.long_run
            z = learn_row((<OwnModel>own).solver, self.own_row, y, sample_weight, earlier + self.at_own_experts if earlier and had_own else NULL)
            self.read_scores((<OwnModel>own).solver, z, self.expert_scores + self.at_own)
            self.take_flags(own, True)
        elif key.events < MAX_KEPT_EVENTS:
            self.keys.keep(self.key, row, y, sample_weight)
        cdef double prediction = self.combine(own)

        if self.counts.events:
            self.judge(key, own if had_own else NULL, memo, y, weight)
        if moves_offset:
            self.update_offsets(key, memo, y, weight, trust)
        self.fleet.n_grown += key.events == MIN_OWN_EVENTS
        key.events += 1
        self.counts[0] = self.shared.counts[0]
        return prediction

    cdef inline double teach_shared(self, Row row, double y, double weight, const double* earlier) noexcept nogil:
        """A regression learns the target without the key's offset, and the less, the more that is
        in doubt. No offset can be taken from a label, so a classifier learns the label as it is.
        """
        cdef const Offset* offset = offsets_of(self.keys.key(self.key))
        cdef double mean = offset_mean(offset, &self.fleet.prior), information
        if not self.loss.is_classification:
            information = self.loss.derivatives(y, self.long_run_scores[0]).information
            weight /= 1 + minimum(weight * information * offset_variance(offset, &self.fleet.prior), HUGE)
            if self.loss.has_log_link:  # The offset acts as the log of an exposure.
                mean = clip(mean, -100, 100)
                y, weight = maximum(y * exp(-mean), self.loss.min_target), weight * exp((2 - self.loss.variance_power) * mean)
            else:
                y -= mean
        return learn_row(self.shared, row, y, maximum(weight, 1 / HUGE), earlier)

    cdef inline void judge(self, Key* key, void* own, const double* memo, double y, double weight) noexcept nogil:
        """Update the mean losses and the share, from the scores that the event had when it came."""
        cdef double share = (<OwnModel>own).share.value if own else 0
        cdef double loss = 0, slope = 0, curvature = 0, mean = 0, difference, p, factor
        cdef Derivatives at
        cdef Py_ssize_t k
        self.mix(memo, share)
        if self.n_scores == 1:
            at = self.loss.derivatives(y, self.scores[0])
            at.residual, at.information = clip(at.residual, -HUGE, HUGE), clip(at.information, 1 / HUGE, HUGE)
            difference = clip(memo[self.at_own] - memo[self.at_pooled], -HUGE, HUGE)
            slope, curvature = at.residual * difference, at.information * difference * difference
            loss = at.residual * at.residual / (1 if self.loss.is_classification else at.information)
        else:
            softmax(self.scores, self.n_scores)
            for k in range(self.n_scores):
                p, difference = self.scores[k], memo[self.at_own + k] - memo[self.at_pooled + k]
                slope, mean = slope + ((k == y) - p) * difference, mean + p * difference
                curvature, loss = curvature + p * difference * difference, loss + ((k == y) - p) ** 2
            curvature = maximum(curvature - mean * mean, 0)
        self.add_loss(key, minimum(weight * loss, HUGE * HUGE))

        cdef double noise = 1 if self.loss.is_classification else key.loss
        if own and noise > 0 and not self.not_learned:
            curvature = minimum(weight * curvature / noise, HUGE)
            slope = clip(weight * slope / noise, -HUGE, HUGE) + share * curvature
            k = age_group((<OwnModel>own).solver.counts.events - 1)
            update_fleet_share(self.fleet.shares + k, slope, curvature)
            factor = 1 if self.loss.is_classification else self.noise_ratio(<OwnModel>own, memo, y, weight, noise)
            update_share(&(<OwnModel>own).share, self.fleet.shares + k, factor * slope, factor * curvature)

    cdef inline double noise_ratio(self, OwnModel own, const double* memo, double y, double weight, double noise) noexcept nogil:
        """Return how much the key's loss overstates the noise, if its own solver's is far lower."""
        cdef Derivatives at = self.loss.derivatives(y, memo[self.at_own])
        cdef double loss = weight * clip(at.residual, -HUGE, HUGE) ** 2 / clip(at.information, 1 / HUGE, HUGE)
        own.loss += (minimum(loss, HUGE * HUGE) - own.loss) * maximum(2 / (own.share.count + 2), 1 / KEY_MEMORY)
        return clip(noise / own.loss / MAX_LOSS_RATIO, 1, MAX_NOISE_RATIO)

    cdef inline void add_loss(self, Key* key, double loss) noexcept nogil:
        """Neither mean stays high for long after one great error."""
        cdef Fleet* fleet = self.fleet
        cdef double most = 100 * (loss + key.last_loss)
        key.loss += (loss - key.loss) * maximum(2 / (key.events + 2), 1 / KEY_MEMORY)
        key.last_loss = loss
        if self.counts.events <= SETTLING_EVENTS or not fleet.loss:
            fleet.loss = loss
        if not self.loss.is_classification:
            key.loss, loss = minimum(key.loss, most), minimum(loss, MAX_LOSS_RATIO * fleet.loss)
        fleet.loss += (loss - fleet.loss) * maximum(4 / (self.counts.events + 4), 1 / FLEET_MEMORY)

    cdef inline void update_offsets(self, Key* key, const double* memo, double y, double weight, double trust) noexcept nogil:
        """With many classes, each one's offset learns whether it was the true class."""
        cdef OffsetPrior* prior = &self.fleet.prior
        cdef Offset* offsets = offsets_of(key)
        cdef double* z = self.long_run_scores
        cdef double gradient = 0, p
        cdef Py_ssize_t k
        self.loss.residuals(y, memo + self.at_pooled, self.n_scores, self.residuals)
        for k in range(self.n_scores):
            gradient += prior_gradient(offsets + k, prior, weight * trust * clip(self.residuals[k], -HUGE, HUGE))
        if self.n_scores == 1:
            update_offset(offsets, prior, self.loss, y, z[0], weight, key.events)
        else:
            softmax(z, self.n_scores)
            for k in range(self.n_scores):
                p = clip(z[k], 1e-12, 1 - 1e-12)
                update_offset(offsets + k, prior, self.loss, k == y, log(p / (1 - p)), weight, key.events)
        update_prior_precision(prior, gradient)
        if not self.loss.is_classification:  # Busy keys count for little more than others in the mean.
            update_prior_mean(prior, offsets, trust / (key.events + 1))

    def end_epoch(self):
        self.shared.end_epoch()
        for own in filter(None, self.keys.own):
            own.model.solver.end_epoch()

    # The selected key's score, as one linear model

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        cdef void* own = self.keys.own_model(self.key)
        self.shared.long_run = self.long_run
        if not own:
            return self.shared.weight(slot, class_index)
        (<OwnModel>own).solver.long_run = self.long_run
        cdef Py_ssize_t own_slot = (<OwnModel>own).slot_of(slot)
        cdef double share = (<OwnModel>own).share.value
        cdef double own_weight = (<OwnModel>own).solver.weight(own_slot, class_index) if own_slot >= 0 else 0
        return (1 - share) * self.shared.weight(slot, class_index) + share * own_weight

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        cdef void* own = self.keys.own_model(self.key)
        self.shared.long_run = self.long_run
        cdef double pooled = self.shared.bias(class_index) + self.offset(class_index)
        if not own:
            return pooled
        (<OwnModel>own).solver.long_run = self.long_run
        cdef double share = (<OwnModel>own).share.value
        return (1 - share) * pooled + share * (<OwnModel>own).solver.bias(class_index)

    cdef double offset(self, Py_ssize_t class_index) noexcept nogil:
        return offset_mean(offsets_of(self.keys.key(self.key)) + class_index % self.n_scores, &self.fleet.prior)

    def parts(self):
        """Return each solver that has a share in the score, with that share and its shared slots."""
        cdef OwnModel own = <OwnModel>self.keys.own_model(self.key) if self.keys.own_model(self.key) else None
        share, self.shared.long_run = own.share.value if own else 0.0, self.long_run
        parts = [(self.shared, 1 - share, range(self.n_features))]
        if share:
            own.solver.long_run = self.long_run
            parts.append((own.solver, share, own.model.names))
        return parts

    def offsets(self):
        return [self.offset(k) for k in range(self.n_scores)]

    @property
    def key_events(self):
        return int(self.keys.key(self.key).events)

    def missing_effects(self, class_index=0):
        """Each solver imputes values of its own, whereas `feature_stats` has the shared one's."""
        effects = dict.fromkeys(range(self.n_features), 0.0)
        imputed = [stats[1] if len(stats) > 1 else 0 for stats in self.feature_stats()]
        for solver, share, slots in self.parts():
            own_effects, (weights, _) = solver.missing_effects(class_index), solver.coefficients(class_index)
            for i, (slot, stats) in enumerate(zip(slots, solver.feature_stats())):
                difference = (stats[1] if len(stats) > 1 else 0) - imputed[slot]
                effects[slot] += share * (own_effects.get(i, 0.0) + weights[i] * difference)
        return effects

    def basis_terms(self, class_index=0):
        terms = {}
        for solver, share, slots in self.parts():
            for weight, std, factors in solver.basis_terms(class_index):
                factors = tuple([(slots[factor[0]], *factor[1:]) for factor in factors])
                terms[factors] = terms.get(factors, (0,))[0] + share * weight, std, list(factors)
        return list(terms.values())

    def feature_stds(self):
        return self.shared.feature_stds()

    def feature_stats(self):
        return self.shared.feature_stats()

    def standard_errors(self, class_index=0):
        """Only the shared model has them."""
        return None if 0 <= self.key < self.keys.count else self.shared.standard_errors(class_index)

    # Starting from given weights

    def start_from(self, weights, intercepts, intercept_events):
        self.shared.start_from(weights, intercepts, intercept_events)
        self.counts[0] = self.shared.counts[0]

    def start_key_from(self, dict weights, intercepts, intercept_events):
        """Give the selected key an own model with the whole share. `weights` are by shared slot."""
        cdef OwnModel own = self.new_own_model()
        own.model.slots_for(list(weights))
        own.solver.start_from([weights[slot] for slot in own.model.names], intercepts, intercept_events)
        own.share = Share(GIVEN_EVIDENCE, GIVEN_EVIDENCE, GIVEN_EVIDENCE, 1)
        self.keys.set_own(range(self.keys.count)[self.key], own)

    def start_offsets(self, offsets):
        cdef Offset* own = offsets_of(self.keys.key(range(self.keys.count)[self.key]))
        for k in range(self.n_scores):
            own[k] = Offset(GIVEN_EVIDENCE, offsets[k] * (GIVEN_EVIDENCE + self.fleet.prior.precision))

    # Growing

    def add_key(self):
        return self.keys.add()

    def clear_key(self, index):
        self.keys.clear(range(self.keys.count)[index])

    cdef int resize(self, Py_ssize_t n_features) except -1:
        self.own_row.reserve(n_features + n_features // 8)
        self.shared.resize(n_features)
        self.n_features = n_features
        return 0

    cdef int grow_classes(self, Py_ssize_t n_classes) except -1:
        if n_classes <= self.n_classes:
            return 0
        self.shared.grow_classes(n_classes)
        for own in filter(None, self.keys.own):
            (<OwnModel>own).solver.grow_classes(n_classes)
        self.keys.set_scores(n_classes)
        self.n_classes = n_classes
        return self.bind_memo()

    cdef int bind_memo(self) except -1:
        """`expert_scores` has 1 if there is an own solver, the two scores, and each solver's experts."""
        cdef Py_ssize_t n = n_scores_for(self.n_classes)
        self.loss, self.n_scores, self.max_features = self.shared.loss, n, self.shared.max_features
        self.n_outputs = self.shared.n_outputs
        self.at_pooled, self.at_own, self.at_shared_experts = 1, 1 + n, 1 + 2 * n
        self.at_own_experts = self.at_shared_experts + self.shared.n_expert_scores
        self.n_expert_scores = self.at_own_experts + self.shared.n_expert_scores
        cdef size_t size = (self.n_expert_scores + 3 * n + self.n_outputs) * sizeof(double)
        self.expert_scores = <double*>memset(checked_realloc(self.expert_scores, size), 0, size)
        self.scores = self.expert_scores + self.n_expert_scores
        self.long_run_scores, self.residuals, self.outputs = self.scores + n, self.scores + 2 * n, self.scores + 3 * n
        return 0

    # State. The keys are saved apart, a few at a time.

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return Solver.array_sizes(self, n_features) | {"fleet": sizeof(Fleet) // sizeof(double)}

    cdef int bind_arrays(self) except -1:
        self.fleet = <Fleet*>self.array("fleet")
        return Solver.bind_arrays(self)

    cdef bint is_valid(self) except -1:
        return Solver.is_valid(self) and self.fleet.prior.precision > 0 and is_count(self.fleet.n_grown, 2.0**53)

    def state(self):
        return Solver.state(self) | {"shared": self.shared.state()}

    def restore(self, state):
        Solver.restore(self, state)
        self.shared.restore(state["shared"])

    def state_of_keys(self, Py_ssize_t start, Py_ssize_t stop):
        return self.keys.state(max(start, 0), min(stop, self.keys.count))

    def restore_keys(self, state):
        """Add the keys that `state_of_keys` saved, and return how many they are."""
        cdef Py_ssize_t start = self.keys.count
        self.keys.extend(state["arrays"], self.shared)
        for own in state["own"]:
            if own["key"] not in range(self.keys.count - start):
                raise ValueError("an own model has no key")
            self.keys.set_own(start + own["key"], self.new_own_model().restore(own, self.n_features))
        return self.keys.count - start

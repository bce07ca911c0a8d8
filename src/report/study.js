// The study's figures, and the reader's choice of a workload and a machine.

/**
 * A subject is a workload or the mean. `values(variant)` has its figures, unless it failed there,
 * and `answer` its conclusion, unless it failed everywhere.
 */
const mean = { name: "mean", values: (variant) => data.means[variant], answer: data.answer.mean };
const workloads = data.programs.map(({ name, points }, index) => ({
  name,
  values: (variant) => points[variant].values,
  answer: data.answer.programs[index],
}));
const subjects = mean.answer && workloads.length > 1 ? [mean, ...workloads] : workloads;
const variants = range(data.machines.length);
const varied = data.dimensions.filter((dimension) => dimension.values.length > 1);

const chosen = { subject: subjects[0], variant: subjects[0].answer?.fastest[0] ?? 0 };

const figureIndex = new Map(data.figures.map(({ name }, index) => [name, index]));
const unitOf = (name) => data.figures[figureIndex.get(name)].unit;
const figure = (subject, variant, name) => subject.values(variant)?.[figureIndex.get(name)] ?? null;

/** The names of a group of figures, such as `slot use: exu` and `slot use: flow`. */
const group = (heading) =>
  [...figureIndex.keys()].filter((name) => name.startsWith(`${heading}: `));

const indexOn = ({ stride, values }, variant) => Math.floor(variant / stride) % values.length;

/** The variant that differs from this one only in having another value on one dimension. */
const moved = (variant, dimension, index) =>
  variant + (index - indexOn(dimension, variant)) * dimension.stride;

/** The variants along a dimension, in the order of its labels. */
const along = (dimension, variant) =>
  dimension.order.map((index) => moved(variant, dimension, index));
const labelsOf = (dimension) => dimension.order.map((index) => dimension.values[index]);

/** A column of a `dataTable` whose rows have a `subject` and a `variant`. */
const figureColumn = (name, heading = name) => ({
  name: heading,
  unit: unitOf(name),
  value: ({ subject, variant }) => figure(subject, variant, name),
});

/** Rescues and moves, if the study has any. */
const copies = ["rescues", "moves"].filter((name) =>
  workloads.some((workload) => variants.some((variant) => figure(workload, variant, name))),
);

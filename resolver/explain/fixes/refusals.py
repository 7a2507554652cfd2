"""Advice for a model that the runtime refuses although no kernel is missing."""

from resolver.explain.fixes.case import Case, Fix
from resolver.explain.records import Cause
from resolver.index.history import known_releases
from resolver.index.history.releases import (
    BIAS_IS_CHANNELS_LAST,
    NORM_IS_CHANNELS_LAST,
    position,
    printing,
)
from resolver.plan import Kind


def removed_op(case: Case) -> Fix:
    op, removals = case.op or "The op", case.history.removals
    version = case.symptom.subject or next((str(each) for _, each, _ in removals), "")
    successors = [successor for _, _, successor in removals if successor]
    successor = case.symptom.remedy or next(iter(successors), "what the error suggests")
    sentences = [
        f"{op} was removed{version and f' in GraphDef version {version}'}. TensorFlow still "
        "defines it, but only for graphs from before that, so no dep and no upgrade helps.",
        f"Export the model again, with {successor} in its place.",
        "If the file is that old, it was given a newer version on its way: load it with its own "
        "`versions.producer` into a new graph, and do not save it again.",
    ]
    return Fix(Cause.REMOVED_OP, sentences)


def channels_first(case: Case) -> Fix:
    sentences = [
        f"The CPU kernel of {case.op or 'this op'} is there, but refuses channels-first data such "
        "as NCHW. No dep helps.",
        "Export the model with channels last: data_format='channels_last' in Keras, or 'NHWC'. Or "
        "run it on a GPU; if there is one, check that TensorFlow sees it.",
    ]
    for phrase in (BIAS_IS_CHANNELS_LAST, NORM_IS_CHANNELS_LAST):
        if phrase in case.symptom.environment.phrases:
            accepting = known_releases()[max(map(position, printing(phrase))) + 1]
            sentences.append(
                f"From TensorFlow {accepting} on, this op takes such data on a CPU, but "
                "convolutions and pooling still do not."
            )
    return Fix(Kind.DEVICE_MISMATCH, sentences)


def untracked_variable(case: Case) -> Fix:
    name = case.symptom.subject
    sentences = [
        f"A function of the SavedModel reads {f'the variable {name}' if name else 'a resource'}, "
        "which the saved object does not track, so loading cannot create it. No dep helps.",
        "tf.saved_model.save does that to a Keras 3 model: export it with model.export(PATH), or "
        "with keras.export.ExportArchive. In other code, make the variable, or the layer that "
        "owns it, an attribute of the object that you save.",
        "A program that imports only the graph gets this error too: load the whole SavedModel, "
        "with its `variables` folder."
        if name
        else "",
    ]
    return Fix(Cause.UNTRACKED_VARIABLE, sentences)

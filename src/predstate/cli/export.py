from pathlib import Path

from predstate.cli.shared import Json, answer


def export(
    source: str,
    /,
    *,
    out: Path,
    model: str | None = None,
    discount: float | None = None,
    as_json: Json = False,
) -> None:
    """Convert a model or a policy, by the output's extension.

    Parameters
    ----------
    source
        A saved model or policy, a run's folder, a .POMDP file, a built-in name, or another
        solver's .alpha, .pg or .policy file.
    out
        For a model, .POMDP or .npz. For a policy, .alpha, .pg, .policy, .dot, .json or .npz.
    model
        The .POMDP file that another solver's policy was made for, or the run or saved model
        that the file was exported from.
    discount
        The discount to write in a .POMDP file.
    """
    from predstate.api.export import export

    note = export(source, out, model=model, discount=discount)
    answer(as_json, {"out": str(out), "note": note}, f"Wrote {out}. {note}".strip())

"""Says why the Hugging Face hub could not be reached, for data sets and for weights."""


def causes_of(error: BaseException) -> list[BaseException]:
    """Return an error, and then each error that it was raised from."""
    causes = [error]
    while (cause := causes[-1].__cause__) and cause not in causes:
        causes.append(cause)
    return causes


def why_unreachable(error: BaseException) -> str | None:
    """Return the reason and the remedy, or None where neither hub nor network is at fault."""
    from huggingface_hub.errors import OfflineModeIsEnabled

    for cause in reversed(causes_of(error)):
        status = getattr(getattr(cause, "response", None), "status_code", 0)
        if status == 429:
            return (
                "The hub is limiting your requests (429). Wait a few minutes, or raise the limit "
                "with `hf auth login` or HF_TOKEN."
            )
        if status >= 500:
            return f"The hub is failing ({status}). Try again later."
        if isinstance(cause, OfflineModeIsEnabled):
            return "HF_HUB_OFFLINE is set, and it is not in the cache. Unset that for one run."
        # By name, since huggingface_hub has changed its HTTP library more than once.
        kinds = {kind.__name__ for kind in type(cause).__mro__}
        if kinds & {"RequestError", "ConnectionError", "TimeoutError"}:
            return f"The hub does not answer ({type(cause).__name__}). Check the network."
    return None

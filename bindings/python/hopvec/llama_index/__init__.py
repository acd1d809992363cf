"""A LlamaIndex vector store. Needs `pip install 'hopvec[llama-index]'`."""

try:
    from .store import HopvecVectorStore
except ModuleNotFoundError as error:
    if error.name not in ("llama_index", "llama_index.core"):
        raise
    raise ModuleNotFoundError(
        "hopvec.llama_index needs llama-index-core: pip install llama-index-core", name=error.name
    ) from None

__all__ = ["HopvecVectorStore"]

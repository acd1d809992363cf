"""A LangChain vector store. Needs `pip install 'hopvec[langchain]'`."""

try:
    from .store import HopvecVectorStore
except ModuleNotFoundError as error:
    if error.name != "langchain_core":
        raise
    raise ModuleNotFoundError(
        "hopvec.langchain needs langchain-core: pip install langchain-core", name=error.name
    ) from None

__all__ = ["HopvecVectorStore"]

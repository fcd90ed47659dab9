"""What the usage miners publish."""

from core.usage.response import AdResponse
from storage.blobs import Blob

RESPONSE = Blob("response", AdResponse)

import io
import random
from contextlib import closing

from storage.campaigns import media
from storage.db import backup, transfer
from storage.db.engines.sqlite import Sqlite
from tests.support.media import mp4


def test_a_video_of_several_parts_survives_a_transfer_a_backup_and_a_restore(sqlite, postgres, tmp_path):
    film = mp4(content=random.Random(0).randbytes(media.PART_BYTES))
    stored = media.add(sqlite, "film.mp4", io.BytesIO(film))
    transfer.copy(sqlite, postgres)
    backup.write(postgres, "", tmp_path / "backup.zip")
    (home := tmp_path / "elsewhere").mkdir()
    backup.restore(tmp_path / "backup.zip", home, home / "aside")
    with closing(Sqlite(home)) as restored:
        assert media.find(restored, stored.name) == stored
        assert list(media.parts(restored, stored)) == [film[: media.PART_BYTES], film[media.PART_BYTES :]]

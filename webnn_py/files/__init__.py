"""Reading and writing users' files, with errors that name the file, the place and the cause."""

from webnn_py.files.access import atomic_write as atomic_write
from webnn_py.files.access import check_companion as check_companion
from webnn_py.files.access import is_closed_pipe as is_closed_pipe
from webnn_py.files.access import make_folder as make_folder
from webnn_py.files.access import open_binary as open_binary
from webnn_py.files.access import read_text as read_text
from webnn_py.files.access import reserve as reserve
from webnn_py.files.documents import check_schema as check_schema
from webnn_py.files.documents import data_error as data_error
from webnn_py.files.documents import read_json as read_json
from webnn_py.files.drafts import drafted as drafted
from webnn_py.files.guard import guarded_files as guarded_files
from webnn_py.files.guard import note_reading as note_reading
from webnn_py.files.names import command_line as command_line
from webnn_py.files.names import short_names as short_names
from webnn_py.files.near_misses import suggestion as suggestion

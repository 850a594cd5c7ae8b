import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads each line of its input with Kafka Connect's converter, checks it against its schema, and writes it again. */
public class Convert {
    public static void main(String[] arguments) throws Exception {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", "true"), false);
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null; System.out.println()) {
            SchemaAndValue read = converter.toConnectData("topic", line.getBytes(StandardCharsets.UTF_8));
            ConnectSchema.validateValue(read.schema() == null ? ConnectSchema.OPTIONAL_STRING_SCHEMA : read.schema(), read.value());
            byte[] written = converter.fromConnectData("topic", read.schema(), read.value());
            System.out.write(written == null ? new byte[0] : written);
        }
    }
}

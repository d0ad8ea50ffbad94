import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** Trust PEM STORE: makes a trust store of a PEM bundle, which Java cannot be pointed at. */
public class Trust {
  public static void main(String[] paths) throws Exception {
    var store = KeyStore.getInstance("JKS");
    store.load(null, null);
    try (var pem = new FileInputStream(paths[0]); var out = new FileOutputStream(paths[1])) {
      for (var certificate : CertificateFactory.getInstance("X.509").generateCertificates(pem)) {
        store.setCertificateEntry(Integer.toString(store.size()), certificate);
      }
      store.store(out, "unused".toCharArray());
    }
  }
}
